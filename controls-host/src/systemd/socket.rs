//! The datagram socket that `NOTIFY_SOCKET` names.

use std::ffi::OsStr;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, io};

pub(super) struct NotifySocket {
    /// Not connected, since systemd binds its end anew when it re-executes itself.
    socket: UnixDatagram,
    address: SocketAddr,
    is_failing: AtomicBool,
}

impl NotifySocket {
    pub(super) fn from_env() -> Option<Self> {
        let value = env::var_os("NOTIFY_SOCKET").filter(|value| !value.is_empty())?;
        Self::open(&value)
            .inspect_err(|error| {
                tracing::error!("systemd is not notified: NOTIFY_SOCKET is {value:?}: {error}");
            })
            .ok()
    }

    fn open(value: &OsStr) -> io::Result<Self> {
        let address = match value.as_bytes() {
            [b'/', ..] => SocketAddr::from_pathname(value),
            [b'@', name @ ..] => SocketAddr::from_abstract_name(name),
            _ => Err(io::Error::other("expected an absolute path or @name")),
        }?;
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket,
            address,
            is_failing: AtomicBool::new(false),
        })
    }

    /// Whether the message went out. This never blocks, and logs the first failure of a series.
    pub(super) fn send(&self, message: &str) -> bool {
        let sent = self.socket.send_to_addr(message.as_bytes(), &self.address);
        let was_failing = self.is_failing.swap(sent.is_err(), Ordering::Relaxed);
        if let (Err(error), false) = (&sent, was_failing) {
            let address = &self.address;
            tracing::warn!("cannot notify systemd at NOTIFY_SOCKET {address:?}: {error}");
        }
        sent.is_ok()
    }
}
