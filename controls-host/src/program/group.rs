//! A program and the processes that it has started.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use async_io::Timer;
use async_process::{Child, ChildStderr, ChildStdout};
use controls_core::Runtime;
use controls_core::handle::RunGuard;

#[cfg(unix)]
use super::unix::ProcessGroup;

/// The system does not tell when a group is empty, so it is asked, with pauses that grow to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(32);

/// Dropping it kills the group. The run counts as ended only once that has gone.
pub(super) struct Group {
    /// `None` only during the drop.
    processes: Option<Processes>,
    runtime: Runtime,
}

struct Processes {
    leader: Child,
    #[cfg(unix)]
    group: ProcessGroup,
    _run: RunGuard,
}

impl Processes {
    fn is_gone(&mut self) -> bool {
        let is_gone = !matches!(self.leader.try_status(), Ok(None));
        #[cfg(unix)]
        let is_gone = is_gone && self.group.is_empty();
        is_gone
    }

    async fn gone(&mut self) {
        _ = self.leader.status().await;
        let mut pause = Duration::from_millis(1);
        while !self.is_gone() {
            Timer::after(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    fn kill(&mut self) {
        #[cfg(unix)]
        self.group.signal(nix::sys::signal::Signal::SIGKILL);
        // The leader may have moved to another group.
        _ = self.leader.kill();
    }
}

impl Group {
    pub(super) fn new(leader: Child, run: RunGuard, runtime: Runtime) -> Self {
        let processes = Some(Processes {
            #[cfg(unix)]
            group: ProcessGroup::new(leader.id()),
            leader,
            _run: run,
        });
        Self { processes, runtime }
    }

    fn processes(&mut self) -> &mut Processes {
        self.processes
            .as_mut()
            .expect("they are taken only by `drop`")
    }

    pub(super) fn id(&mut self) -> u32 {
        self.processes().leader.id()
    }

    pub(super) fn take_output(&mut self) -> (Option<ChildStdout>, Option<ChildStderr>) {
        let leader = &mut self.processes().leader;
        (leader.stdout.take(), leader.stderr.take())
    }

    pub(super) async fn leader_exited(&mut self) -> io::Result<ExitStatus> {
        self.processes().leader.status().await
    }

    pub(super) fn is_gone(&mut self) -> bool {
        self.processes().is_gone()
    }

    pub(super) async fn gone(&mut self) {
        self.processes().gone().await;
    }

    #[cfg(unix)]
    pub(super) fn ask_to_stop(&mut self, signal: nix::sys::signal::Signal) {
        let group = &self.processes().group;
        group.signal(signal);
        // A suspended process would not act on it.
        group.signal(nix::sys::signal::Signal::SIGCONT);
    }

    pub(super) fn kill(&mut self) {
        self.processes().kill();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(mut processes) = self.processes.take_if(|processes| !processes.is_gone()) {
            processes.kill();
            self.runtime.spawn(async move { processes.gone().await });
        }
    }
}
