//! The probe port in a process that is short of file descriptors.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use controls_host::{Probes, run};
use controls_smol::ProbeServer;
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::support::*;

#[test]
fn idle_clients_make_way_when_the_descriptors_run_out() {
    scenario(
        async |runtime| {
            let limit = Rlimit {
                current: Some(64),
                maximum: Some(64),
            };
            setrlimit(Resource::Nofile, limit).unwrap();
            let app = controller(&runtime, PATIENCE, [polite("api")]);
            let port = ProbeServer::bind("127.0.0.1:0", Probes::new(&app)).unwrap();
            println!("port {}", port.local_addr());
            port.spawn();
            run(app).await
        },
        |launch| {
            let mut program = launch.start();
            let address = program.expect("port ");
            program.expect("api up");
            let _idle: Vec<_> = (0..100)
                .map(|_| TcpStream::connect(&address).unwrap())
                .collect();
            let mut probe = TcpStream::connect(&address).unwrap();
            // The idle ones would time out after 5 s.
            probe
                .set_read_timeout(Some(Duration::from_secs(4)))
                .unwrap();
            probe.write_all(b"GET /livez HTTP/1.0\r\n\r\n").unwrap();
            let mut answer = String::new();
            probe.read_to_string(&mut answer).unwrap();
            assert!(answer.ends_with("ok"), "{answer}");
        },
    );
}
