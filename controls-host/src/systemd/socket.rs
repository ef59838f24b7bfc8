//! The datagram socket that `NOTIFY_SOCKET` names.

use std::ffi::OsStr;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::{env, io};

use controls_core::support::{lock, wait_until};
use event_listener::Event;
use tracing::Level;

use crate::log;

pub(super) struct NotifySocket {
    /// It is not connected, since systemd binds a new socket when it re-executes itself.
    socket: UnixDatagram,
    address: SocketAddr,
    is_failing: AtomicBool,
    /// `READY=1` has gone out, and `STOPPING=1` has not. It is locked during a send that depends on it.
    is_running: Mutex<bool>,
    became_running: Event,
}

impl NotifySocket {
    pub(super) fn from_env() -> Option<Self> {
        let value = env::var_os("NOTIFY_SOCKET").filter(|value| !value.is_empty())?;
        Self::open(&value)
            .inspect_err(|error| {
                log::problem(
                    Level::ERROR,
                    format!("systemd is not notified: NOTIFY_SOCKET is {value:?}: {error}"),
                );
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
            is_running: Mutex::new(false),
            became_running: Event::new(),
        })
    }

    fn is_running(&self) -> MutexGuard<'_, bool> {
        lock(&self.is_running)
    }

    /// Says that `READY=1` has gone out, or that `STOPPING=1` is about to.
    pub(super) fn set_running(&self, is_running: bool) {
        *self.is_running() = is_running;
        self.became_running.notify(usize::MAX);
    }

    pub(super) async fn running(&self) {
        wait_until(&self.became_running, || self.is_running().then_some(())).await;
    }

    /// Pings only while running. Any ping arms the watchdog, which must stay off during a start or
    /// a stop, since those have timeouts of their own.
    pub(super) fn ping(&self) -> bool {
        let is_running = self.is_running();
        *is_running && self.send("WATCHDOG=1")
    }

    /// Whether the message went out. This never blocks, and logs the first failure of a series.
    pub(super) fn send(&self, message: &str) -> bool {
        let sent = self.socket.send_to_addr(message.as_bytes(), &self.address);
        let was_failing = self.is_failing.swap(sent.is_err(), Ordering::Relaxed);
        if let (Err(error), false) = (&sent, was_failing) {
            let address = &self.address;
            log::problem(
                Level::WARN,
                format!("cannot notify systemd at NOTIFY_SOCKET {address:?}: {error}"),
            );
        }
        sent.is_ok()
    }
}
