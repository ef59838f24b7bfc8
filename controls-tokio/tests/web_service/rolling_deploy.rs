use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, sleep};
use std::time::Duration;

use crate::http;
use crate::process::{WebService, wait_until};

const CLIENTS: usize = 8;
/// How long a change of readiness takes to reach the clients.
const LAG: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Balancer {
    in_rotation: AtomicBool,
    removed: AtomicBool,
    requests: Mutex<Vec<(String, io::Result<()>)>>,
}

impl Balancer {
    fn follow_readiness(&self, probes: SocketAddr) {
        let is_ready = || matches!(http::get(probes, "/readyz"), Ok((200, _)));
        wait_until("it is ready", is_ready);
        self.in_rotation.store(true, SeqCst);
        // As in Kubernetes, one failed probe is not enough.
        wait_until("it is unready", || (0..3).all(|_| !is_ready()));
        sleep(LAG);
        self.removed.store(true, SeqCst);
    }

    fn send_writes(&self, api: SocketAddr, client: usize) {
        wait_until("it is in rotation", || self.in_rotation.load(SeqCst));
        for n in (0..).take_while(|_| !self.removed.load(SeqCst)) {
            let text = format!("note {n} of client {client}");
            let result = http::add_note(api, &text);
            self.requests.lock().unwrap().push((text, result));
        }
    }

    fn sent(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}

#[test]
fn sigterm_under_load_fails_no_request_and_loses_no_write() {
    let mut service = WebService::launch(Duration::from_secs(4));
    let (api, probes) = (service.api, service.probes);
    let balancer = Arc::new(Balancer::default());
    let shared = balancer.clone();
    let mut threads = vec![thread::spawn(move || shared.follow_readiness(probes))];
    threads.extend((0..CLIENTS).map(|client| {
        let shared = balancer.clone();
        thread::spawn(move || shared.send_writes(api, client))
    }));

    wait_until("it is under load", || balancer.sent() >= 200);
    let before_signal = balancer.sent();
    service.terminate();
    for thread in threads {
        thread.join().unwrap();
    }
    assert_eq!(service.exit_code(), Some(0));

    let requests = balancer.requests.lock().unwrap();
    println!("{} writes, {before_signal} before SIGTERM", requests.len());
    assert!(requests.len() > before_signal, "none came after the signal");
    let failed: Vec<_> = requests.iter().filter(|(_, sent)| sent.is_err()).collect();
    assert!(failed.is_empty(), "{failed:?}");
    let accepted: BTreeSet<_> = requests.iter().map(|(text, _)| text.clone()).collect();
    assert_eq!(service.stored_notes(), accepted);
}
