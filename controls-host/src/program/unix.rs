//! Process groups and signals.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Mutex;

use controls_core::support::lock;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

/// The groups that a forced exit must take with it.
static LIVE: Mutex<BTreeSet<Pid>> = Mutex::new(BTreeSet::new());

pub(crate) fn kill_all() {
    for group in &*lock(&LIVE) {
        _ = killpg(*group, Signal::SIGKILL);
    }
}

/// `None` once it has been found empty, since its number may then be given to another.
pub(super) struct ProcessGroup(Option<Pid>);

impl ProcessGroup {
    pub(super) fn new(leader: u32) -> Self {
        lock(&LIVE).insert(pid(leader));
        Self(Some(pid(leader)))
    }

    pub(super) fn signal(&self, signal: Signal) {
        if let Some(group) = self.0 {
            _ = killpg(group, signal);
        }
    }

    /// The leader must have been reaped, or this would take its status.
    pub(super) fn is_empty(&mut self) -> bool {
        if self.0.is_some_and(|group| !has_members(group)) {
            self.forget();
        }
        self.0.is_none()
    }

    fn forget(&mut self) {
        if let Some(group) = self.0.take() {
            lock(&LIVE).remove(&group);
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.forget();
    }
}

fn has_members(group: Pid) -> bool {
    let has_members = killpg(group, None).is_ok() && !are_all_zombies(group);
    // As PID 1 this process adopts the orphans. It reaps only those of this group.
    let members = Pid::from_raw(-group.as_raw());
    while waitpid(members, Some(WaitPidFlag::WNOHANG))
        .is_ok_and(|status| status != WaitStatus::StillAlive)
    {}
    has_members
}

/// Linux counts a zombie as a member, and a container's first process may never reap one.
fn are_all_zombies(group: Pid) -> bool {
    let is_zombie = |member: Pid| {
        let status = std::fs::read_to_string(format!("/proc/{member}/status")).unwrap_or_default();
        // A process whose first thread has ended shows as a zombie too.
        status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n")
    };
    cfg!(target_os = "linux")
        && std::fs::read_dir("/proc").is_ok_and(|entries| {
            let all = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
            let is_member = |process: &Pid| nix::unistd::getpgid(Some(*process)) == Ok(group);
            let mut members = all.map(Pid::from_raw).filter(is_member).peekable();
            // If it shows none, it hides them or belongs to another namespace.
            members.peek().is_some() && members.all(is_zombie)
        })
}

pub(super) fn signal_each(processes: &[u32], signal: Signal) -> io::Result<()> {
    if processes.is_empty() {
        return Err(io::Error::new(
            io::ErrorKind::NotFound,
            "the program is not running",
        ));
    }
    processes
        .iter()
        .try_for_each(|id| Ok(kill(pid(*id), signal)?))
}

/// Shells and the JVM report a signal as the exit code 128 plus its number.
pub(super) fn has_died_of(status: ExitStatus, signal: Signal) -> bool {
    status.signal() == Some(signal as i32) || status.code() == Some(128 + signal as i32)
}

fn pid(id: u32) -> Pid {
    Pid::from_raw(id.cast_signed())
}
