//! A listening socket that is bound here or inherited from systemd.

use std::fmt::{self, Display};
use std::io;
use std::marker::PhantomData;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
#[cfg(unix)]
use std::{fs, os::unix::fs::FileTypeExt, os::unix::net::UnixListener, path::Path};

use socket2::{Domain, SockAddr, Socket, Type};

use super::{ListenerKind, address};

/// The system lowers this to its own limit. std's 128 is soon full while a server restarts.
const BACKLOG: i32 = i32::MAX;

/// A listening socket for a server: one that is bound here, or one that systemd has passed in.
///
/// Clones share the socket, which closes when the last is dropped. So keep a clone to give the same
/// socket to a later server. Clients wait in the backlog meanwhile.
///
/// ```
/// use controls_host::Listener;
///
/// // Under a socket unit with `FileDescriptorName=http`, the address is not used.
/// let listener = Listener::named("http", "127.0.0.1:0")?;
/// println!("listening on {listener}");
/// # std::io::Result::Ok(())
/// ```
pub struct Listener<K = TcpListener> {
    socket: Arc<Socket>,
    is_inherited: bool,
    kind: PhantomData<K>,
}

impl Listener {
    /// Binds a TCP address: a `SocketAddr`, `"host:port"`, or a port alone (`8080`, `"8080"`,
    /// `":8080"`), which means every IPv4 interface. Looking up a host's name blocks.
    ///
    /// # Errors
    ///
    /// If the address is malformed, in use or not this machine's. The message names it.
    pub fn bind(address: impl Display) -> io::Result<Self> {
        let typed = address.to_string();
        let bound = address::resolve(&typed).and_then(|address| listen(&address.into()));
        Self::bound(bound, &typed)
    }

    /// Takes the TCP socket that systemd has passed in under `name`, or else [binds](Self::bind)
    /// `address`. The name is the socket unit's `FileDescriptorName`, or the unit's own.
    ///
    /// # Errors
    ///
    /// As for `bind`, if that socket is of another kind, and if systemd has passed sockets that
    /// nothing has taken and none has this name.
    pub fn named(name: &str, address: impl Display) -> io::Result<Self> {
        Self::inherited(name, &[Domain::IPV4, Domain::IPV6])?
            .map_or_else(|| Self::bind(address), Ok)
    }

    /// The address, with the port that the system chose for port 0.
    ///
    /// # Errors
    ///
    /// If the system does not tell.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        let address = self.socket.local_addr()?.as_socket();
        address.ok_or_else(|| io::Error::other("this is not a TCP socket"))
    }
}

#[cfg(unix)]
impl Listener<UnixListener> {
    /// Binds a Unix socket at `path`. A socket file there that nothing listens on is replaced.
    ///
    /// # Errors
    ///
    /// If the path is in use, too long, or cannot be written. The message names it.
    pub fn bind_unix(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let bound = SockAddr::unix(path).and_then(|address| {
            if is_stale(path, &address) {
                fs::remove_file(path)?;
            }
            listen(&address)
        });
        Self::bound(bound, &path.display().to_string())
    }

    /// Like [`named`](Listener::named), for a Unix socket.
    ///
    /// # Errors
    ///
    /// As for `named` and [`bind_unix`](Self::bind_unix).
    pub fn named_unix(name: &str, path: impl AsRef<Path>) -> io::Result<Self> {
        Self::inherited(name, &[Domain::UNIX])?.map_or_else(|| Self::bind_unix(path), Ok)
    }
}

/// Whether `path` is a socket file that an earlier process has left behind.
#[cfg(unix)]
fn is_stale(path: &Path, address: &SockAddr) -> bool {
    let connect = || {
        let probe = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        // A listener whose backlog is full would make a blocking call wait.
        probe.set_nonblocking(true)?;
        probe.connect(address)
    };
    fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket())
        && connect().is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

fn listen(address: &SockAddr) -> io::Result<Socket> {
    let socket = Socket::new(address.domain(), Type::STREAM, None)?;
    // This lets a restarted process bind while old connections linger. On Windows it would let
    // another process take the port.
    #[cfg(unix)]
    socket.set_reuse_address(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)?;
    Ok(socket)
}

impl<K> Listener<K> {
    fn new(socket: Socket, is_inherited: bool) -> Self {
        Self {
            socket: Arc::new(socket),
            is_inherited,
            kind: PhantomData,
        }
    }

    fn bound(socket: io::Result<Socket>, address: &str) -> io::Result<Self> {
        socket
            .map(|socket| Self::new(socket, false))
            .map_err(|error| {
                io::Error::new(
                    error.kind(),
                    format!("cannot listen on {address:?}: {error}"),
                )
            })
    }

    #[cfg(target_os = "linux")]
    fn inherited(name: &str, domains: &[Domain]) -> io::Result<Option<Self>> {
        Ok(super::activation::take(name, domains)?.map(|socket| Self::new(socket, true)))
    }

    #[cfg(not(target_os = "linux"))]
    fn inherited(_: &str, _: &[Domain]) -> io::Result<Option<Self>> {
        Ok(None)
    }

    /// Whether the socket came from systemd, which keeps it open for the next process.
    pub fn is_inherited(&self) -> bool {
        self.is_inherited
    }

    pub(crate) fn socket(&self) -> &Socket {
        &self.socket
    }

    /// The socket, if dropping it will close it and so reset the clients in its backlog.
    #[cfg(feature = "serve")]
    pub(crate) fn into_last_owner(self) -> Option<Socket> {
        Arc::into_inner(self.socket).filter(|_| !self.is_inherited)
    }
}

impl<K: ListenerKind> From<K> for Listener<K> {
    fn from(listener: K) -> Self {
        Self::new(listener.into(), false)
    }
}

impl<K> Clone for Listener<K> {
    fn clone(&self) -> Self {
        Self {
            socket: self.socket.clone(),
            ..*self
        }
    }
}

/// The address or the path.
impl<K> Display for Listener<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.socket.local_addr().ok();
        #[cfg(unix)]
        if let Some(path) = address.as_ref().and_then(SockAddr::as_pathname) {
            return path.display().fmt(f);
        }
        match address.and_then(|address| address.as_socket()) {
            Some(address) => address.fmt(f),
            None => f.write_str("a socket with no path"),
        }
    }
}

impl<K> fmt::Debug for Listener<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Listener({self})")
    }
}
