//! The kinds of failure that a simulation or a search reports.

use std::fmt;

/// What went wrong in a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// The scenario or an unsupervised task panicked, as a failed assertion does.
    Panic,
    /// Nothing was ready and no timer was set.
    Deadlock,
    /// Tasks kept running while time stood still.
    Livelock,
    /// Virtual time would have passed its limit.
    TimeLimit,
    /// Tasks or units outlived the scenario.
    LeftAlive,
    /// A run failed, and did not fail again when its schedule was repeated.
    Nondeterministic,
    /// A replay value is damaged or outdated, `CONTROLS_SEARCH` is not a number, or the search was
    /// begun inside a tokio runtime.
    BadSetting,
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Panic => "panic",
            Self::Deadlock => "deadlock",
            Self::Livelock => "livelock",
            Self::TimeLimit => "out of time",
            Self::LeftAlive => "left alive",
            Self::Nondeterministic => "not deterministic",
            Self::BadSetting => "bad setting",
        })
    }
}
