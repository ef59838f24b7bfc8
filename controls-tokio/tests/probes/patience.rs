//! The probe port's time limits, over pipes in virtual time.

use std::cell::Cell;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use controls_host::ProbePort;
use controls_host::net::{HyperIo, Network};
use hyper_util::rt::TokioIo;
use smol::channel::{Receiver, Sender, unbounded};
use smol::future::poll_once;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};

use crate::support::World;

type Arrival = io::Result<DuplexStream>;

thread_local!(static NEXT_LISTENER: Cell<Option<Receiver<Arrival>>> = const { Cell::new(None) });

struct Pipes;

impl Network<TcpListener> for Pipes {
    type Listener = Receiver<Arrival>;
    type Stream = DuplexStream;

    fn register(_: TcpListener) -> io::Result<Self::Listener> {
        Ok(NEXT_LISTENER.take().unwrap())
    }

    fn adopt(_: TcpStream) -> Arrival {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn accept(listener: &Self::Listener) -> io::Result<(DuplexStream, Option<SocketAddr>)> {
        Ok((listener.recv().await.unwrap()?, None))
    }
}

impl HyperIo<DuplexStream> for Pipes {
    type Io = TokioIo<DuplexStream>;

    fn wrap(stream: DuplexStream) -> Self::Io {
        TokioIo::new(stream)
    }
}

struct Port {
    world: World,
    arrivals: Sender<Arrival>,
}

impl Port {
    fn new() -> Self {
        let (world, (arrivals, listener)) = (World::new([]), unbounded());
        NEXT_LISTENER.set(Some(listener));
        ProbePort::<Pipes>::bind("127.0.0.1:0", world.probes.clone())
            .unwrap()
            .spawn();
        Self { world, arrivals }
    }

    fn connect(&self) -> DuplexStream {
        let (client, server) = duplex(1024);
        self.arrivals.try_send(Ok(server)).unwrap();
        client
    }

    fn pass(&self, millis: u64) {
        self.world.sim.advance(Duration::from_millis(millis));
    }

    fn ask(&self, client: &mut DuplexStream, path: &str) -> String {
        self.world.sim.block_on(async {
            let (request, mut answer) = (format!("GET {path} HTTP/1.1\r\n\r\n"), [0; 512]);
            client.write_all(request.as_bytes()).await.unwrap();
            let length = client.read(&mut answer).await.unwrap();
            String::from_utf8_lossy(&answer[..length]).into_owned()
        })
    }
}

fn is_open(client: &mut DuplexStream) -> bool {
    smol::block_on(poll_once(client.read_to_end(&mut Vec::new()))).is_none()
}

#[test]
fn a_silent_client_has_five_seconds_and_a_steady_one_stays() {
    let port = Port::new();
    let (mut silent, mut steady) = (port.connect(), port.connect());
    for second in (2..30).step_by(2) {
        port.pass(2000);
        assert_eq!(is_open(&mut silent), second < 5);
        assert!(port.ask(&mut steady, "/livez").ends_with("ok"));
    }
}

#[test]
fn a_client_that_stops_reading_is_closed() {
    let port = Port::new();
    let mut deaf = port.connect();
    assert!(port.ask(&mut deaf, "/statusz").starts_with("HTTP/1.1 200"));
    port.pass(10_001);
    assert!(!is_open(&mut deaf));
}

#[test]
fn a_probe_waits_a_tenth_of_a_second_behind_a_silent_crowd() {
    let port = Port::new();
    let _crowd: Vec<_> = (0..200).map(|_| port.connect()).collect();
    assert!(port.ask(&mut port.connect(), "/livez").ends_with("ok"));
    assert!(port.world.sim.elapsed() < Duration::from_millis(150));
}

#[test]
fn a_full_port_asks_a_busy_client_to_leave_and_cuts_none_off() {
    let port = Port::new();
    let mut busy: Vec<_> = (0..128).map(|_| port.connect()).collect();
    port.pass(1000);
    for client in &mut busy {
        assert!(!port.ask(client, "/livez").contains("connection: close"));
    }
    let mut newcomer = port.connect();
    port.pass(50);
    assert!(busy.iter_mut().all(is_open));
    assert!(
        port.ask(&mut busy[7], "/livez")
            .contains("connection: close")
    );
    assert!(port.ask(&mut newcomer, "/livez").ends_with("ok"));
}

#[test]
fn the_port_and_its_connections_close_the_moment_the_controller_has_stopped() {
    let port = Port::new();
    port.world.app.stop();
    port.pass(4000);
    let mut silent = port.connect();
    port.pass(999);
    assert!(is_open(&mut silent) && !port.arrivals.is_closed());
    port.pass(2);
    assert!(!is_open(&mut silent) && port.arrivals.is_closed());
}

#[test]
fn failing_accepts_do_not_spin_and_the_port_recovers() {
    let port = Port::new();
    for _ in 0..100 {
        port.arrivals
            .try_send(Err(io::Error::other("too many open files")))
            .unwrap();
    }
    port.pass(1001);
    assert_eq!(port.arrivals.len(), 79);
    assert!(port.ask(&mut port.connect(), "/livez").ends_with("ok"));
}
