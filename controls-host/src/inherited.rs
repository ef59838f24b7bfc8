//! The sockets that systemd passes in, as `sd_listen_fds(3)` describes.

use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;

use socket2::Socket;

// A program needs only that they are not inherited.
#[cfg_attr(
    not(any(feature = "probe-server", feature = "serve")),
    expect(dead_code)
)]
pub(crate) struct Inherited {
    pub(crate) name: String,
    pub(crate) socket: Socket,
    pub(crate) is_taken: AtomicBool,
}

/// They stay open for the life of the process, and each listener gets a duplicate.
pub(crate) static INHERITED: LazyLock<Result<Vec<Inherited>, sd_listen_fds::Error>> =
    LazyLock::new(|| {
        let inherited = sd_listen_fds::get()?.into_iter().map(|(name, descriptor)| {
            let socket = Socket::from(descriptor.into_std());
            // A child process must not get it. This fails only for one that is not open, which
            // `check_kind` reports.
            _ = socket.set_cloexec(true);
            let name = name.unwrap_or_else(|| "unknown".to_owned());
            Inherited {
                name,
                socket,
                is_taken: AtomicBool::new(false),
            }
        });
        Ok(inherited.collect())
    });
