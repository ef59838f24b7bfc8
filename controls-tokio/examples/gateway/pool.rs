//! A few connections to the upstream, shared by all tenants.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use controls_tokio::{BoxError, RunResult};
use deadpool::managed::{self, Manager, Metrics, RecycleError, RecycleResult};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

const CONNECTIONS: usize = 64;
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Pool(managed::Pool<Connector>);

impl Pool {
    pub(crate) fn new(upstream: SocketAddr) -> Result<Self, BoxError> {
        let builder = managed::Pool::builder(Connector(upstream));
        Ok(Self(builder.max_size(CONNECTIONS).build()?))
    }

    /// Sends one line and waits for its answer. It is cancel safe.
    pub(crate) async fn call(&self, request: &str) -> RunResult {
        let mut connection = self.0.get().await?;
        timeout(TIMEOUT, connection.exchange(request)).await?
    }
}

struct Connection {
    stream: BufReader<TcpStream>,
    /// Stays set if a call fails or is cancelled, so that no other call reads its answer.
    is_mid_call: bool,
}

impl Connection {
    async fn exchange(&mut self, request: &str) -> RunResult {
        self.is_mid_call = true;
        let line = format!("{request}\n");
        self.stream.write_all(line.as_bytes()).await?;
        let mut answer = String::new();
        self.stream.read_line(&mut answer).await?;
        if answer != "ok\n" {
            return Err(format!("the upstream answered {answer:?}").into());
        }
        self.is_mid_call = false;
        Ok(())
    }
}

struct Connector(SocketAddr);

impl Manager for Connector {
    type Type = Connection;
    type Error = io::Error;

    async fn create(&self) -> io::Result<Connection> {
        let stream = timeout(TIMEOUT, TcpStream::connect(self.0)).await??;
        Ok(Connection {
            stream: BufReader::new(stream),
            is_mid_call: false,
        })
    }

    async fn recycle(&self, connection: &mut Connection, _: &Metrics) -> RecycleResult<io::Error> {
        // An idle connection has nothing to read unless the upstream has closed it.
        let read = connection.stream.get_ref().try_read(&mut [0]);
        let is_open = read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
        if is_open && !connection.is_mid_call {
            return Ok(());
        }
        Err(RecycleError::message("the connection is spent"))
    }
}
