//! Another program as a unit.
//!
//! Its pipes and its exit are watched by async-io's reactor, so it works on any executor. Its waits are
//! in real time, as the program is.

mod error;
mod group;
mod output;
mod ready;
mod spawn;
#[cfg(unix)]
mod unix;

use std::fmt;
use std::process::{Command, ExitStatus};
use std::sync::Mutex;
use std::time::Duration;

use async_io::Timer;
use controls_core::support::lock;
use controls_core::{Component, Context, RunResult, async_trait, permanent};
use futures_lite::future::{or, pending, zip};
#[cfg(unix)]
use nix::sys::signal::Signal;

pub use error::ProgramError;
use group::Group;
use output::{Output, Tail};
use ready::Ready;
#[cfg(unix)]
pub(crate) use unix::kill_all;

/// How long the processes that a program leaves behind have to stop, if the unit is not stopping.
const LEFTOVER_GRACE: Duration = Duration::from_secs(2);
/// How long to wait for the end of the output. A process that has left the group may keep it open.
const OUTPUT_GRACE: Duration = Duration::from_millis(250);

/// A [`Component`] that runs another program, in a process group of its own.
///
/// Exit code 0 is `Ok`, and any other end is a [`ProgramError`]. A stop sends SIGTERM to the group, and
/// SIGKILL at the deadline. A run has ended only when the whole group has gone.
///
/// ```
/// use controls_core::{Child, RestartPolicy};
/// use controls_host::Program;
/// use std::process::Command;
///
/// let redis = Program::new(|| Command::new("redis-server")).ready_on_line("Ready to accept");
/// let child = Child::of("redis", redis).restart(RestartPolicy::on_failure());
/// ```
#[must_use = "a program does not start until it runs as a unit"]
pub struct Program {
    command: Box<dyn Fn() -> Command + Send + Sync>,
    ready: Ready,
    inherits_output: bool,
    clean_codes: Vec<i32>,
    permanent_codes: Vec<i32>,
    #[cfg(unix)]
    stop_signal: Signal,
    /// The process of each run under way. Several units may share this through an `Arc`.
    running: Mutex<Vec<u32>>,
}

impl Program {
    /// `command` is called for each run. Its standard streams are replaced: the input is empty, and
    /// each line of output is logged.
    pub fn new(command: impl Fn() -> Command + Send + Sync + 'static) -> Self {
        Self {
            command: Box::new(command),
            ready: Ready::Started,
            inherits_output: false,
            clean_codes: Vec::new(),
            permanent_codes: Vec::new(),
            #[cfg(unix)]
            stop_signal: Signal::SIGTERM,
            running: Mutex::default(),
        }
    }

    /// Exit codes that mean the same as 0.
    pub fn clean_exit_codes(mut self, codes: impl IntoIterator<Item = i32>) -> Self {
        self.clean_codes.extend(codes);
        self
    }

    /// Exit codes after which it is never restarted.
    pub fn permanent_exit_codes(mut self, codes: impl IntoIterator<Item = i32>) -> Self {
        self.permanent_codes.extend(codes);
        self
    }

    /// The signal that asks it to stop, in place of SIGTERM.
    #[cfg(unix)]
    pub fn stop_signal(mut self, signal: Signal) -> Self {
        self.stop_signal = signal;
        self
    }

    /// Lets it write to this process's own output. Its errors then have no lines of it.
    pub fn inherit_output(mut self) -> Self {
        self.inherits_output = true;
        self
    }

    /// It is ready when a line on either of its outputs contains `text`.
    pub fn ready_on_line(mut self, text: impl Into<String>) -> Self {
        self.ready = Ready::Line(text.into());
        self
    }

    /// It is ready when it sends `READY=1` to the socket that its `NOTIFY_SOCKET` names.
    #[cfg(unix)]
    pub fn ready_on_notify(mut self) -> Self {
        self.ready = Ready::Notify;
        self
    }

    /// It is ready when `check` returns `Ok`. Until then it is called again and again.
    pub fn ready_on_check<F>(mut self, check: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = RunResult> + Send + 'static,
    {
        self.ready = Ready::Check(Box::new(move || Box::pin(check())));
        self
    }

    /// Sends a signal to the program itself, and not to its group. To call this, keep the `Program` in
    /// an `Arc` and give the unit a clone.
    ///
    /// # Errors
    ///
    /// It is not running, or the system refuses.
    #[cfg(unix)]
    pub fn signal(&self, signal: Signal) -> std::io::Result<()> {
        unix::signal_each(&lock(&self.running), signal)
    }

    /// Waits for the program's end, and then for that of its group. Also says whether it was asked to stop.
    async fn supervise(
        &self,
        cx: &Context,
        group: &mut Group,
    ) -> std::io::Result<(ExitStatus, bool)> {
        let running = Running::new(self, group.id());
        let (status, was_asked) = match cx.until_cancelled(group.leader_exited()).await {
            Some(status) => (status?, false),
            None => {
                self.ask_to_stop(group);
                (group.leader_exited().await?, true)
            }
        };
        drop(running);
        if !was_asked && !group.is_gone() {
            self.ask_to_stop(group);
            timeout(LEFTOVER_GRACE, group.gone()).await;
            group.kill();
        }
        group.gone().await;
        Ok((status, was_asked))
    }

    fn ask_to_stop(&self, group: &mut Group) {
        #[cfg(unix)]
        group.ask_to_stop(self.stop_signal);
        #[cfg(not(unix))]
        group.kill();
    }

    fn is_clean(&self, status: ExitStatus, was_asked: bool) -> bool {
        #[cfg(unix)]
        let was_asked = was_asked && unix::has_died_of(status, self.stop_signal);
        was_asked || status.success() || is_among(status, &self.clean_codes)
    }
}

/// Like [`Context::timeout`], but in real time. `None` if the time has passed.
async fn timeout<T>(limit: Duration, future: impl Future<Output = T>) -> Option<T> {
    let timed_out = async {
        Timer::after(limit).await;
        None
    };
    or(async { Some(future.await) }, timed_out).await
}

fn is_among(status: ExitStatus, codes: &[i32]) -> bool {
    status.code().is_some_and(|code| codes.contains(&code))
}

#[async_trait]
impl Component for Program {
    async fn run(&self, cx: Context) -> RunResult {
        if self.inherits_output && self.ready.line().is_some() {
            return Err(permanent(
                "`ready_on_line` cannot see the output with `inherit_output`",
            ));
        }
        let mut command = (self.command)();
        let name = error::describe(&command);
        let not_started = |cause| ProgramError::not_started(&name, cause);
        let readiness = self.ready.prepare(&mut command).map_err(not_started)?;
        let spawned = spawn::spawn(&cx, command, self.inherits_output).await;
        let mut group = spawned.map_err(not_started)?;
        let id = group.id();
        cx.set_detail(format!("pid {id}"));

        let (mut tail, (stdout, stderr)) = (Tail::default(), group.take_output());
        let output = Output::new(&cx, self.ready.line());
        let (status, was_asked) = {
            let mut copying = std::pin::pin!(zip(
                output.copy(stdout, "stdout", None),
                output.copy(stderr, "stderr", Some(&mut tail)),
            ));
            let mut is_copied = false;
            let beside = async {
                let copy = async {
                    copying.as_mut().await;
                    is_copied = true;
                };
                zip(copy, readiness.watch(&cx, id)).await;
                pending().await
            };
            let ended = or(self.supervise(&cx, &mut group), beside).await?;
            if !is_copied {
                timeout(OUTPUT_GRACE, copying).await;
            }
            ended
        };
        if self.is_clean(status, was_asked) {
            return Ok(());
        }
        let error = ProgramError::ended(&name, status, tail.into_lines());
        Err(match is_among(status, &self.permanent_codes) {
            true => permanent(error),
            false => error.into(),
        })
    }

    fn notifies_ready(&self) -> bool {
        true
    }
}

/// Lists a process as one that can be sent a signal, until it is dropped.
struct Running<'a>(&'a Program, u32);

impl<'a> Running<'a> {
    fn new(program: &'a Program, id: u32) -> Self {
        lock(&program.running).push(id);
        Self(program, id)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        lock(&self.0.running).retain(|id| *id != self.1);
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut program = f.debug_struct("Program");
        program
            .field("running", &lock(&self.running))
            .finish_non_exhaustive()
    }
}
