use std::time::Duration;

use controls_testkit::Sim;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;

use crate::{MILLISECOND, SECOND, on_tokio};

async fn connected() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    (client, listener.accept().await.unwrap().0)
}

/// Sends requests in two writes each, and has them answered in two writes.
async fn converse(size: usize, rounds: usize) {
    async fn send(stream: &mut TcpStream, size: usize) {
        stream.write_u8(1).await.unwrap();
        stream.write_all(&vec![2; size]).await.unwrap();
    }
    let (mut client, mut server) = connected().await;
    tokio::spawn(async move {
        while server.read_exact(&mut vec![0; size + 1]).await.is_ok() {
            send(&mut server, size).await;
        }
    });
    for _ in 0..rounds {
        send(&mut client, size).await;
        client.read_exact(&mut vec![0; size + 1]).await.unwrap();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn no_time_passes_while_the_kernel_holds_a_write_back() {
    for (size, seeds) in [(4, 64), (70_000, 16), (20_000_000, 1)] {
        on_tokio().seeds(seeds).run(|sim| {
            let rounds = if size > 1_000_000 { 2 } else { 30 };
            sim.block_on(timeout(MILLISECOND, converse(size, rounds)))
                .unwrap();
            assert_eq!(sim.elapsed(), Duration::ZERO);
        });
    }
}

#[cfg(target_os = "linux")]
#[test]
fn searches_on_several_threads_each_find_their_own_sockets() {
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                on_tokio().run(|sim| sim.block_on(timeout(SECOND, converse(4, 5))).unwrap())
            });
        }
    });
}

#[test]
fn a_silent_peer_is_timed_out() {
    let sim = Sim::on_tokio(1);
    let (mut client, _server) = sim.block_on(connected());
    assert!(sim.block_on(timeout(SECOND, client.read_u8())).is_err());
    assert_eq!(sim.elapsed(), SECOND);
}

/// It runs itself again with no other test beside it.
#[cfg(target_os = "linux")]
#[test]
fn a_long_search_keeps_no_descriptor_or_thread() {
    const NAME: &str = "sockets::a_long_search_keeps_no_descriptor_or_thread";
    if std::env::var_os("IS_ALONE").is_none() {
        let alone = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--exact", NAME])
            .env("IS_ALONE", "1")
            .output();
        let printed = String::from_utf8(alone.unwrap().stdout).unwrap();
        return assert!(printed.contains("1 passed"), "{printed}");
    }
    let count = |folder| std::fs::read_dir(folder).unwrap().count();
    let search = |seeds| {
        on_tokio().seeds(seeds).run(|sim| {
            let sockets = sim.block_on(connected());
            tokio::spawn(async move { (std::future::pending::<()>().await, sockets) });
            tokio::task::spawn_blocking(|| ());
        });
        count("/proc/self/fd")
    };
    assert_eq!(search(1), search(1_000));
    // The last few may still be exiting.
    assert!(count("/proc/self/task") < 20);
}

#[test]
fn a_socket_or_a_signal_that_only_a_later_run_needs_works() {
    for is_socket in [true, false] {
        let mut runs = 0;
        on_tokio().seeds(20).run(|sim| {
            runs += 1;
            if runs > 10 && is_socket {
                sim.block_on(tokio::spawn(converse(4, 1))).unwrap();
            } else if runs > 10 {
                #[cfg(unix)]
                drop(signal(SignalKind::window_change()).unwrap());
            }
        });
    }
}
