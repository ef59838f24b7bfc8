//! The probe port over loopback sockets, on each adapter.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use controls_host::ProbePort;
use controls_host::net::{HyperIo, Network};
use controls_tokio::{Controller, Probes, Runtime, Service, State};
use tokio::sync::Notify;

use crate::support::{PATIENCE, World};

/// A controller, not yet started, whose one service stops when the test lets it.
struct Process {
    app: Controller,
    address: SocketAddr,
    let_go: Arc<Notify>,
    served: mpsc::Receiver<()>,
}

type Bind<L> = fn(SocketAddr, Probes) -> io::Result<ProbePort<L>>;

impl Process {
    fn new<L: Network<TcpListener> + HyperIo<L::Stream>>(runtime: Runtime, bind: Bind<L>) -> Self {
        let app = Controller::builder(runtime.clone())
            .shutdown_timeout(Duration::MAX)
            .build();
        let let_go = Arc::new(Notify::new());
        let held = let_go.clone();
        let service = Service::once("api", |cx| async move {
            cx.cancelled().await;
            held.notified().await;
            Ok(())
        });
        app.register(service).unwrap();
        let port = bind(([127, 0, 0, 1], 0).into(), Probes::new(&app)).unwrap();
        let address = port.local_addr();
        let (done, served) = mpsc::channel();
        runtime.spawn(async move {
            port.serve().await;
            done.send(()).ok();
        });
        Self {
            app,
            address,
            let_go,
            served,
        }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    fn get(&self, path: &str) -> u16 {
        let mut stream = self.connect();
        write!(stream, "GET {path} HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        status(&mut stream)
    }

    fn start(&self) {
        self.app.start().unwrap();
        smol::block_on(self.app.ready()).unwrap();
    }

    fn finish(&self) {
        self.app.stop();
        self.let_go.notify_one();
        self.served.recv_timeout(PATIENCE).unwrap();
        assert_eq!(self.app.state(), State::Stopped);
    }
}

fn status(stream: &mut TcpStream) -> u16 {
    let mut line = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line[9..]).parse().unwrap()
}

fn is_closed(stream: &mut TcpStream) -> bool {
    match stream.read_to_end(&mut Vec::new()) {
        Ok(_) => true,
        Err(error) => error.kind() == ErrorKind::ConnectionReset,
    }
}

/// Makes each scenario a test on tokio and a test on smol.
macro_rules! on_both_adapters {
    ($($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            #[test]
            fn on_tokio() {
                let tokio = tokio::runtime::Runtime::new().unwrap();
                let _inside = tokio.enter();
                let bind = controls_tokio::ProbeServer::bind;
                super::$scenario(&super::Process::new(controls_tokio::runtime(), bind));
            }

            #[test]
            fn on_smol() {
                let bind = controls_smol::ProbeServer::bind;
                super::$scenario(&super::Process::new(controls_smol::runtime(), bind));
            }
        }
    )*};
}

on_both_adapters!(
    it_answers_from_before_the_start_through_a_long_stop,
    a_silent_client_does_not_delay_the_stop_and_is_closed,
    a_client_that_dribbles_its_request_is_closed,
    an_oversized_request_is_refused,
    a_crowd_of_silent_clients_makes_way_for_a_probe,
);

fn it_answers_from_before_the_start_through_a_long_stop(process: &Process) {
    let gates = || (process.get("/livez"), process.get("/readyz"));
    assert_eq!(gates(), (200, 503));
    process.start();
    assert_eq!(gates(), (200, 200));
    process.app.stop();
    for _ in 0..20 {
        assert_eq!(gates(), (200, 503));
        std::thread::sleep(Duration::from_millis(10));
    }
    process.finish();
}

fn a_silent_client_does_not_delay_the_stop_and_is_closed(process: &Process) {
    process.start();
    let mut silent = process.connect();
    // Connections are accepted in order, so the silent one is now in the server's hands.
    assert_eq!(process.get("/livez"), 200);
    process.finish();
    // Well short of the idle limit, so that only the stop can have closed it.
    silent
        .set_read_timeout(Some(Duration::from_secs(2)))
        .unwrap();
    assert!(is_closed(&mut silent));
}

fn a_client_that_dribbles_its_request_is_closed(process: &Process) {
    let mut slow = process.connect();
    slow.write_all(b"GET /livez HTTP/1.1\r\nX: ").unwrap();
    let was_cut_off = (0..PATIENCE.as_secs() * 10).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        slow.write_all(b"x").is_err()
    });
    assert!(was_cut_off);
}

fn an_oversized_request_is_refused(process: &Process) {
    let mut large = process.connect();
    let head = format!("GET /livez HTTP/1.1\r\nX: {}", "x".repeat(32 * 1024));
    large.write_all(&head.as_bytes()[..32 * 1024]).unwrap();
    assert_eq!(status(&mut large), 431);

    let mut upload = process.connect();
    upload
        .write_all(b"POST /livez HTTP/1.1\r\nContent-Length: 9999999999\r\n\r\n")
        .unwrap();
    assert_eq!(status(&mut upload), 405);
    assert!(is_closed(&mut upload));
    assert_eq!(process.get("/livez"), 200);
}

fn a_crowd_of_silent_clients_makes_way_for_a_probe(process: &Process) {
    let mut crowd: Vec<_> = (0..160).map(|_| process.connect()).collect();
    assert_eq!(process.get("/livez"), 200);
    crowd[0]
        .set_read_timeout(Some(Duration::from_secs(1)))
        .unwrap();
    assert!(is_closed(&mut crowd[0]));
    process.finish();
    assert!(crowd.iter_mut().all(is_closed));
}

#[test]
fn a_port_in_use_is_an_error_that_names_the_address() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("localhost:{}", taken.local_addr().unwrap().port());
    let probes = World::new([]).probes;
    let on_tokio = controls_tokio::ProbeServer::bind(&address, probes.clone()).unwrap_err();
    let on_smol = controls_smol::ProbeServer::bind(&address, probes).unwrap_err();
    for error in [on_tokio, on_smol] {
        assert_eq!(error.kind(), ErrorKind::AddrInUse);
        assert!(error.to_string().contains(&address), "{error}");
    }
}
