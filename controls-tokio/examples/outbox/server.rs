//! A flaky server, and the call to it.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering};

use controls_tokio::{Listener, RunResult, TcpServer};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::watch;

use crate::table::Row;

/// Takes one row on each connection. It hangs up once early on, and later has an outage.
pub(crate) fn flaky(listener: Listener, received: watch::Sender<Vec<u32>>) -> TcpServer {
    let requests = AtomicU32::new(1);
    TcpServer::new(listener, move |_, stream| {
        let (request, received) = (requests.fetch_add(1, Ordering::Relaxed), received.clone());
        async move {
            let (mut stream, mut line) = (BufReader::new(stream), String::new());
            stream.read_line(&mut line).await?;
            if !matches!(request, 3 | 8..=11) {
                let id = line.split_once(' ').ok_or("a row has no id")?.0.parse()?;
                received.send_modify(|ids| ids.push(id));
                stream.write_all(b"ok").await?;
            }
            Ok(())
        }
    })
}

pub(crate) async fn post(server: SocketAddr, row: &Row) -> RunResult {
    let mut stream = TcpStream::connect(server).await?;
    stream
        .write_all(format!("{} {}\n", row.id, row.body).as_bytes())
        .await?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await?;
    match reply.as_str() {
        "ok" => Ok(()),
        _ => Err("the server hung up".into()),
    }
}
