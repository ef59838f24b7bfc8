//! The server that the tenants call. It can be taken down, and it remembers whom it has served.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use controls_tokio::{Child, Context, RunResult, Service, Supervisor, TcpServer};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct Served {
    pub(crate) calls: u64,
    /// Each tenant's quota in its latest call since the last outage.
    pub(crate) quotas: HashMap<String, u32>,
}

#[derive(Clone)]
pub(crate) struct Upstream {
    pub(crate) address: SocketAddr,
    is_up: watch::Sender<bool>,
    served: Arc<Mutex<Served>>,
}

impl Upstream {
    pub(crate) fn bind() -> io::Result<(Self, Service)> {
        let socket = reserve((Ipv4Addr::LOCALHOST, 0).into())?;
        let upstream = Self {
            address: socket.local_addr()?,
            is_up: watch::Sender::new(true),
            served: Arc::default(),
        };
        let server = upstream.clone();
        let service = Service::once("upstream", |cx| async move {
            let serving = server.serve(socket, &cx);
            cx.until_cancelled(serving).await.unwrap_or(Ok(()))
        });
        Ok((upstream, service.notifies_ready()))
    }

    pub(crate) fn set_up(&self, is_up: bool) {
        self.is_up.send_replace(is_up);
    }

    pub(crate) fn served(&self) -> MutexGuard<'_, Served> {
        self.served.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An outage detaches the server, which closes its port and its connections.
    async fn serve(&self, mut socket: TcpSocket, cx: &Context) -> RunResult {
        let (mut is_up, servers) = (
            self.is_up.subscribe(),
            Supervisor::new(cx.runtime().clone()),
        );
        servers.start()?;
        loop {
            let upstream = self.clone();
            let server = TcpServer::new(socket.listen(1024)?, move |cx, stream| {
                let answering = upstream.clone().answer(stream);
                async move { cx.until_cancelled(answering).await.unwrap_or(Ok(())) }
            });
            servers.attach(Child::of("server", server))?;
            cx.ready();
            is_up.wait_for(|is_up| !is_up).await?;
            servers.detach("server", Duration::from_secs(1)).await?;
            socket = reserve(self.address)?;
            self.served().quotas.clear();
            is_up.wait_for(|is_up| *is_up).await?;
        }
    }

    async fn answer(self, mut stream: TcpStream) -> RunResult {
        let (reader, mut writer) = stream.split();
        let mut requests = BufReader::new(reader).lines();
        while let Some(request) = requests.next_line().await? {
            if let Some((tenant, quota)) = request.rsplit_once(' ') {
                let mut served = self.served();
                served.calls += 1;
                served.quotas.insert(tenant.into(), quota.parse()?);
            }
            writer.write_all(b"ok\n").await?;
        }
        Ok(())
    }
}

/// Holds the port, and refuses connections until it listens.
fn reserve(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}
