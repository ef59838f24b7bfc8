use std::io::{ErrorKind, Read};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::http;
use crate::process::{WebService, wait_until};

#[test]
fn it_is_unready_from_the_signal_and_serves_until_the_drain_delay_ends() {
    let drain_delay = Duration::from_secs(5);
    let mut service = WebService::ready(drain_delay);
    let signalled = Instant::now();
    service.terminate();

    wait_until("it is unready", || service.probe("/readyz") != 200);
    assert_eq!(service.probe("/livez"), 200);
    http::add_note(service.api, "sent while unready").unwrap();

    wait_until("it stops serving", || {
        http::get(service.api, "/notes/1").is_err()
    });
    assert!(signalled.elapsed() >= drain_delay);
    assert_eq!(service.exit_code(), Some(0));
}

#[test]
fn a_request_held_past_the_drain_delay_completes_while_new_ones_are_refused() {
    let mut service = WebService::ready(Duration::from_millis(200));
    let headers = "Content-Length: 4\r\nExpect: 100-continue\r\n";
    let mut held = http::begin(service.api, "POST /notes", headers).unwrap();
    // The interim response shows that the handler is waiting for the body.
    let mut interim = *b"HTTP/1.1 ??? Continue\r\n\r\n";
    held.read_exact(&mut interim).unwrap();
    assert_eq!(&interim, b"HTTP/1.1 100 Continue\r\n\r\n");

    service.terminate();
    wait_until("connections are refused", || {
        TcpStream::connect(service.api).is_err_and(|e| e.kind() == ErrorKind::ConnectionRefused)
    });
    assert_eq!(service.probe("/livez"), 200);

    assert_eq!(http::finish(held, "held").unwrap().0, 201);
    assert_eq!(service.exit_code(), Some(0));
    assert_eq!(service.stored_notes(), ["held".to_owned()].into());
}
