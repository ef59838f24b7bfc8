//! The ways in which a program becomes ready.

use std::io;
use std::pin::Pin;
use std::process::Command;
use std::time::Duration;

use async_io::Timer;
use controls_core::support::chain_text;
use controls_core::{Context, RunResult};

use super::timeout;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);

type Check = dyn Fn() -> Pin<Box<dyn Future<Output = RunResult> + Send>> + Send + Sync;

pub(super) enum Ready {
    Started,
    Line(String),
    #[cfg(unix)]
    Notify,
    Check(Box<Check>),
}

/// What one run watches.
pub(super) enum Readiness<'a> {
    Started,
    /// The code that copies the output sees to it.
    Line,
    #[cfg(unix)]
    Notify(notify::Socket),
    Check(&'a Check),
}

impl Ready {
    pub(super) fn line(&self) -> Option<&str> {
        match self {
            Self::Line(text) => Some(text),
            _ => None,
        }
    }

    #[cfg_attr(not(unix), expect(unused_variables))]
    pub(super) fn prepare(&self, command: &mut Command) -> io::Result<Readiness<'_>> {
        Ok(match self {
            Self::Started => Readiness::Started,
            Self::Line(_) => Readiness::Line,
            #[cfg(unix)]
            Self::Notify => Readiness::Notify(notify::Socket::new(command)?),
            Self::Check(check) => Readiness::Check(&**check),
        })
    }
}

impl Readiness<'_> {
    pub(super) async fn watch(&self, cx: &Context, pid: u32) {
        match self {
            Self::Started => cx.ready(),
            Self::Line => {}
            #[cfg(unix)]
            Self::Notify(socket) => socket.watch(cx).await,
            Self::Check(check) => check_until_ready(*check, cx, pid).await,
        }
    }
}

async fn check_until_ready(check: &Check, cx: &Context, pid: u32) {
    let timed_out = || Err(format!("its check took over {CHECK_TIMEOUT:?}").into());
    let mut pause = FIRST_PAUSE;
    while let Err(error) = timeout(CHECK_TIMEOUT, check())
        .await
        .unwrap_or_else(timed_out)
    {
        cx.set_detail(format!("pid {pid}, not ready: {}", chain_text(&*error)));
        Timer::after(pause).await;
        pause = LONGEST_PAUSE.min(2 * pause);
    }
    cx.set_detail(format!("pid {pid}"));
    cx.ready();
}

#[cfg(unix)]
mod notify {
    use std::fs::Permissions;
    use std::io;
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::net::UnixDatagram;
    use std::process::Command;

    use async_io::Async;
    use controls_core::Context;
    use tempfile::TempDir;

    /// As much as systemd reads of one message.
    const LONGEST_MESSAGE: usize = 4096;

    /// The receiving end of `sd_notify(3)`, in a folder that other users cannot enter.
    pub(in crate::program) struct Socket {
        socket: Async<UnixDatagram>,
        _folder: TempDir,
    }

    impl Socket {
        pub(super) fn new(command: &mut Command) -> io::Result<Self> {
            let folder = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o700))
                .tempdir()?;
            let path = folder.path().join("notify");
            command.env("NOTIFY_SOCKET", &path);
            Ok(Self {
                socket: Async::<UnixDatagram>::bind(path)?,
                _folder: folder,
            })
        }

        /// It goes on reading once the program is ready, since a full socket would block the sender.
        pub(super) async fn watch(&self, cx: &Context) {
            let mut message = vec![0; LONGEST_MESSAGE];
            while let Ok(length) = self.socket.recv(&mut message).await {
                if message[..length]
                    .split(|byte| *byte == b'\n')
                    .any(|line| line == b"READY=1")
                {
                    cx.ready();
                }
                cx.runtime().yield_now().await;
            }
        }
    }
}
