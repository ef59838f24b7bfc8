use super::restart::When;
use super::{Role, Rules};

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It returned `Ok`.
    Returned,
    /// It returned an error that `valid_error` accepts.
    ValidError,
    /// It returned any other error.
    Error,
    /// It returned a [`permanent`](crate::permanent) error.
    Permanent,
    /// It panicked.
    Panicked,
    /// It returned a permanent error, and then one of its subtasks panicked.
    PermanentThenPanicked,
}

/// What had been asked of a run when it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asked {
    /// It was meant to go on.
    Nothing,
    /// The shutdown had begun, but the unit's turn had not come.
    Draining,
    /// It had been cancelled.
    Cancelled,
}

/// What the end of a run means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The unit is done, and nothing is wrong.
    Finished,
    /// Nothing is wrong, and the policy wants another run.
    Repeat,
    /// A failure, for the restart policy to judge.
    Failure,
    /// A failure that is never restarted.
    Terminal,
    /// An error while winding down. It is kept, and restarts nothing.
    StopError,
}

/// Judges the end of a run.
///
/// ```
/// use controls_core::policy::{Asked, Ending, Role, Rules, Verdict, classify};
///
/// let judge = |role| classify(&Rules::new(role), Ending::Returned, Asked::Nothing);
/// assert_eq!(judge(Role::Child), Verdict::Finished);
/// assert_eq!(judge(Role::Service), Verdict::Failure);
/// ```
pub fn classify(rules: &Rules, ending: Ending, asked: Asked) -> Verdict {
    match (ending, asked) {
        (Ending::Returned, Asked::Nothing) => match rules.role {
            Role::Service if rules.stops_when_done => Verdict::Finished,
            Role::Service => Verdict::Failure,
            Role::Child
                if rules
                    .restart
                    .as_ref()
                    .is_some_and(|policy| policy.when == When::Always) =>
            {
                Verdict::Repeat
            }
            Role::Child => Verdict::Finished,
        },
        (Ending::Returned | Ending::ValidError, _) => Verdict::Finished,
        (_, Asked::Cancelled) => Verdict::StopError,
        (Ending::Permanent | Ending::PermanentThenPanicked, _) => Verdict::Terminal,
        (Ending::Panicked, _) if rules.panic_is_fatal() => Verdict::Terminal,
        (Ending::Error | Ending::Panicked, _) => Verdict::Failure,
    }
}
