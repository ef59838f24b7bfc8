//! Starts programs, all on one thread that never ends.
//!
//! Linux kills a program when the *thread* that started it ends, and executors retire threads. A start
//! also blocks until the program has been loaded.

use std::io;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::thread;

use controls_core::Context;
use futures_channel::oneshot;

use super::group::Group;

/// What systemd tells this process, and no other.
const OUR_VARIABLES: [&str; 7] = [
    "NOTIFY_SOCKET",
    "WATCHDOG_USEC",
    "WATCHDOG_PID",
    "LISTEN_FDS",
    "LISTEN_FDNAMES",
    "LISTEN_PID",
    "LISTEN_PIDFDID",
];

type Job = Box<dyn FnOnce() + Send>;

static JOBS: LazyLock<io::Result<mpsc::Sender<Job>>> = LazyLock::new(|| {
    let (jobs, queue) = mpsc::channel::<Job>();
    let work = move || queue.into_iter().for_each(|job| job());
    thread::Builder::new()
        .name("controls-spawn".into())
        .spawn(work)?;
    Ok(jobs)
});

pub(super) async fn spawn(
    cx: &Context,
    command: Command,
    inherits_output: bool,
) -> io::Result<Group> {
    let jobs = JOBS
        .as_ref()
        .map_err(|error| io::Error::other(format!("cannot start a thread: {error}")))?;
    let guard = cx
        .hold()
        .ok_or_else(|| io::Error::other("its run has ended"))?;
    let (runtime, (reply, spawned)) = (cx.runtime().clone(), oneshot::channel());
    _ = jobs.send(Box::new(move || {
        if !reply.is_canceled() {
            // If the run is aborted meanwhile, this drops the group, which kills it.
            _ = reply.send(
                start(command, inherits_output).map(|child| Group::new(child, guard, runtime)),
            );
        }
    }));
    spawned.await.map_err(io::Error::other)?
}

fn start(mut command: Command, inherits_output: bool) -> io::Result<async_process::Child> {
    for variable in OUR_VARIABLES {
        if !command.get_envs().any(|(name, _)| name == variable) {
            command.env_remove(variable);
        }
    }
    isolate(&mut command)?;
    let output = if inherits_output {
        Stdio::inherit
    } else {
        Stdio::piped
    };
    // A process outside the terminal's foreground group is suspended if it reads from there.
    async_process::Command::from(command)
        .stdin(Stdio::null())
        .stdout(output())
        .stderr(output())
        .spawn()
}

/// Gives it a group of its own, which Ctrl-C does not reach, and ties its life to ours where that can be done.
fn isolate(command: &mut Command) -> io::Result<()> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        std::os::windows::process::CommandExt::creation_flags(command, CREATE_NEW_PROCESS_GROUP);
    }
    #[cfg(target_os = "linux")]
    {
        use process_wrap::std::{CommandWrap, CommandWrapper, PropagateThreadDeath, ResetSigmask};

        // This marks systemd's sockets as not to be inherited.
        LazyLock::force(&crate::inherited::INHERITED);
        // The wrappers only add hooks to the command that they are given.
        let unused = CommandWrap::from(Command::new(""));
        PropagateThreadDeath::new(nix::libc::SIGKILL)?.pre_spawn(command, &unused)?;
        ResetSigmask.pre_spawn(command, &unused)?;
    }
    Ok(())
}
