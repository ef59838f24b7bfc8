use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use tempfile::TempDir;

use crate::support::{Launch, PATIENCE};

/// Stands in for systemd.
pub(crate) struct Manager {
    socket: UnixDatagram,
    pub(crate) address: String,
    _folder: TempDir,
}

impl Manager {
    pub(crate) fn new() -> Self {
        Self::at("")
    }

    /// With the prefix "@", the socket is an abstract one.
    pub(crate) fn at(prefix: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let name = folder.path().join("notify").display().to_string();
        let address = match prefix {
            "@" => SocketAddr::from_abstract_name(&name),
            _ => SocketAddr::from_pathname(&name),
        };
        let socket = UnixDatagram::bind_addr(&address.unwrap()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self {
            socket,
            address: format!("{prefix}{name}"),
            _folder: folder,
        }
    }

    pub(crate) fn launch(&self, launch: &Launch) -> Launch {
        launch.clone().env("NOTIFY_SOCKET", &self.address)
    }

    pub(crate) fn receive(&self) -> Option<String> {
        let mut buffer = [0; 8192];
        let length = self.socket.recv(&mut buffer).ok()?;
        assert!(length <= 4096);
        Some(String::from_utf8(buffer[..length].into()).unwrap())
    }

    /// The datagrams up to the first that holds `text`.
    pub(crate) fn until(&self, text: &str) -> Vec<String> {
        let mut seen = Vec::<String>::new();
        while !seen.last().is_some_and(|last| last.contains(text)) {
            let next = self.receive();
            seen.push(next.unwrap_or_else(|| panic!("no {text:?} in {seen:?}")));
        }
        seen
    }

    pub(crate) fn queued(&self) -> Vec<String> {
        self.socket.set_nonblocking(true).unwrap();
        let queued = std::iter::from_fn(|| self.receive()).collect();
        self.socket.set_nonblocking(false).unwrap();
        queued
    }

    pub(crate) fn fill(&self) {
        // A sender's own buffer may be full before the receiver's queue is.
        let send_all = || {
            let sender = UnixDatagram::unbound().unwrap();
            sender.set_nonblocking(true).unwrap();
            let send = || sender.send_to(b"FILL=1", &self.address).ok();
            std::iter::from_fn(send).count()
        };
        while send_all() > 0 {}
    }
}

pub(crate) fn count(datagrams: &[String], line: &str) -> usize {
    let lines = datagrams.iter().flat_map(|datagram| datagram.lines());
    lines.filter(|sent| *sent == line).count()
}
