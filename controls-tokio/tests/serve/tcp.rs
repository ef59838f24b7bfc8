use std::pin::pin;
use std::time::Duration;

use controls_host::TcpServer;
use controls_host::net::HyperIo;
use controls_tokio::{Context, Listener, RunResult};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::clients::raw;
use crate::support::{AMPLE, App, MOMENT, Net, SECOND};

on_both!(
    an_error_or_a_panic_ends_its_connection_alone,
    clients_past_the_limit_wait,
    clients_wait_in_the_backlog_through_a_restart,
    a_handler_with_a_grace_serves_the_whole_backlog_past_the_limit,
    the_deadline_counts_what_it_cuts,
);

/// Answers each byte with the run's attempt. Some bytes make it misbehave.
async fn count<N: Net>(cx: Context, stream: N::Stream) -> RunResult {
    let mut stream = TokioIo::new(<N as HyperIo<_>>::wrap(stream));
    while let Some(Ok(byte)) = cx.until_cancelled(stream.read_u8()).await {
        stream.write_u8(cx.attempt() as u8).await?;
        match byte {
            b'e' => return Err("bad request".into()),
            b'p' => panic!("in a handler"),
            b's' => cx.sleep(15 * MOMENT).await,
            b'h' => cx.sleep(Duration::MAX).await,
            _ => {}
        }
    }
    Ok(())
}

fn server<N: Net>(listener: Listener) -> TcpServer<N> {
    TcpServer::new(listener, count::<N>)
}

async fn ask(app: &App, request: &str) -> (u8, TcpStream) {
    let mut stream = raw(app.address, request).await;
    (stream.read_u8().await.unwrap(), stream)
}

async fn an_error_or_a_panic_ends_its_connection_alone<N: Net>() {
    let app = App::start::<N, _>(AMPLE, |listener, _| server::<N>(listener)).await;
    let (_, mut bystander) = ask(&app, "x").await;
    for request in ["e", "p"] {
        assert!(ask(&app, request).await.1.read_u8().await.is_err());
    }
    bystander.write_all(b"x").await.unwrap();
    assert_eq!(bystander.read_u8().await.unwrap(), 1);
    app.shows("1 connection, 2 failed").await;
    app.stops_cleanly().await;
}

async fn clients_past_the_limit_wait<N: Net>() {
    let app = App::start::<N, _>(AMPLE, |listener, _| {
        server::<N>(listener).max_connections(2)
    })
    .await;
    let (first, _second) = (ask(&app, "x").await, ask(&app, "x").await);
    let mut third = raw(app.address, "x").await;
    assert!(timeout(10 * MOMENT, third.read_u8()).await.is_err());
    drop(first);
    assert_eq!(third.read_u8().await.unwrap(), 1);
    app.stops_cleanly().await;
}

async fn clients_wait_in_the_backlog_through_a_restart<N: Net>() {
    let app = App::start::<N, _>(AMPLE, |listener, _| server::<N>(listener)).await;
    let _slow = ask(&app, "s").await;
    app.controller.restart("api").unwrap();
    app.shows("stopping, 1 connection left").await;
    assert_eq!(ask(&app, "x").await.0, 2);
    app.stops_cleanly().await;
}

async fn a_handler_with_a_grace_serves_the_whole_backlog_past_the_limit<N: Net>() {
    let echo = async |cx: Context, stream: N::Stream| {
        let (mut input, mut output) =
            tokio::io::split(TokioIo::new(<N as HyperIo<_>>::wrap(stream)));
        let mut copy = pin!(tokio::io::copy(&mut input, &mut output));
        if cx.until_cancelled(&mut copy).await.transpose()?.is_none() {
            cx.timeout(SECOND, copy).await.ok().transpose()?;
        }
        Ok(())
    };
    let app = App::start::<N, _>(AMPLE, |listener, _| {
        TcpServer::<N>::new(listener, echo).max_connections(1)
    })
    .await;
    let mut clients = Vec::new();
    for _ in 0..50 {
        clients.push(raw(app.address, "x").await);
    }
    app.stops_cleanly().await;
    for mut client in clients {
        assert_eq!(client.read_u8().await.unwrap(), b'x');
    }
}

async fn the_deadline_counts_what_it_cuts<N: Net>() {
    let app = App::start::<N, _>(SECOND, |listener, _| server::<N>(listener)).await;
    let _clients = [
        ask(&app, "h").await,
        ask(&app, "h").await,
        ask(&app, "x").await,
    ];
    let outcome = app.stop().await.to_string();
    assert!(
        outcome.contains("the deadline cut off 2 connections"),
        "{outcome}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_descriptors_is_waited_out() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    async fn exhaust<N: Net>() {
        let app = App::start::<N, _>(AMPLE, |listener, _| server::<N>(listener)).await;
        let (_, mut earlier) = ask(&app, "x").await;
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        let files: Vec<_> = std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()).collect();
        let mut later = socket.connect(app.address).await.unwrap();
        later.write_all(b"x").await.unwrap();
        assert!(timeout(10 * MOMENT, later.read_u8()).await.is_err());
        earlier.write_all(b"x").await.unwrap();
        assert_eq!(earlier.read_u8().await.unwrap(), 1);
        drop(files);
        assert_eq!(later.read_u8().await.unwrap(), 1);
        app.stops_cleanly().await;
    }

    if std::env::var_os("ROLE").is_none() {
        let command = std::process::Command::new(std::env::current_exe().unwrap());
        let output = crate::support::this_test_again(command, "server")
            .output()
            .unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{log}");
        return assert_eq!(
            log.matches("cannot accept, and will keep trying").count(),
            2,
            "{log}"
        );
    }
    let limit = Rlimit {
        current: Some(64),
        ..getrlimit(Resource::Nofile)
    };
    setrlimit(Resource::Nofile, limit).unwrap();
    tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(crate::support::in_time(async {
            exhaust::<controls_tokio::Sockets>().await;
            exhaust::<controls_smol::Sockets>().await;
        }));
}
