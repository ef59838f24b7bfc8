//! What a machine wants a unit's task to do.

use crate::values::StopReason;

/// All that a unit's task should be doing. It holds until the next one replaces it, so a driver only
/// needs to keep the latest.
///
/// Each time the task runs, it does the first of these that applies, and then starts again:
///
/// 1. It polls the run, if the action is [`Action::Run`].
/// 2. It answers the `request`.
/// 3. It polls the `hook`.
/// 4. It carries out any other `action`, unless there is a hook.
/// 5. It follows the `abort`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Command {
    /// What to do with the run.
    pub action: Action,
    /// What the machine wants to hear.
    pub request: Option<Request>,
    /// Why the run and the hooks should wind down, if they should.
    pub cancel: Option<StopReason>,
    /// The index of the stop hook to run. Report [`HookEnded`](super::Input::HookEnded).
    pub hook: Option<u16>,
    /// The deadline has passed. Drop the run and the hook, and report
    /// [`Aborted`](super::Input::Aborted).
    pub abort: bool,
}

/// What a unit's task does with its run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Action {
    /// Nothing. There is no run.
    #[default]
    Wait,
    /// Call the closure, poll its future to the end, drop it and report
    /// [`RunEnded`](super::Input::RunEnded). If the action is still this one afterwards, do so again.
    Run(RunKind),
    /// Keep the run's context open, with no future: between two jobs, or after a setup.
    Idle,
    /// Cancel the run's context and wait for its subtasks. Then go on as for `CloseContext`.
    JoinSubtasks,
    /// Close the run's context, which drops its subtasks. Report
    /// [`ContextClosed`](super::Input::ContextClosed), and again when the links change.
    CloseContext,
    /// No run will follow. Drop the closure and report [`ClosureDropped`](super::Input::ClosureDropped).
    DropClosure,
    /// Drop everything and report [`Exited`](super::Input::Exited).
    Exit,
}

/// What the closure is called for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunKind {
    /// A whole run.
    Ordinary,
    /// The last run. If it leaves no links, the task may skip `RunEnded`: it exits at once, and
    /// gives the run's end with [`Exited`](super::Input::Exited).
    Last,
    /// A setup. The context stays open afterwards.
    Setup,
    /// One job of a periodic unit. The context stays open afterwards.
    Job,
}

/// A report that the machine is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// Report [`Polled`](super::Input::Polled). Work that is due begins only then, so it is timed
    /// from when the task really runs, and a stop that comes sooner prevents it.
    Poll,
    /// Report [`Heartbeat`](super::Input::Heartbeat).
    Heartbeat,
    /// Call the probes of the health threshold, and report [`Probed`](super::Input::Probed).
    Probe,
}
