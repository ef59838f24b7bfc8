use core::fmt;

use crate::values::{ChildState, Instant, Name, SharedError, UnitId, WaitReason};

/// A unit's state, counts and last error at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChildStatus {
    /// Which attach this is.
    pub id: UnitId,
    /// Its name.
    pub name: Name,
    /// Where it is in its life.
    pub state: ChildState,
    /// When it entered that state, on the runtime's clock. For a setup, or a unit that says when it
    /// is ready, becoming ready counts too.
    pub since: Instant,
    /// Whether it is running and has become ready.
    pub ready: bool,
    /// Its runs after the first, over its whole life.
    pub restarts: u32,
    /// Its runs that panicked, over its whole life.
    pub panics: u32,
    /// Its latest error. This stays after the unit has recovered.
    pub last_error: Option<SharedError>,
    /// When its backoff ends, if it is in one.
    pub next_retry: Option<Instant>,
    /// When the next job of a periodic or scheduled unit is due, while the unit waits for it.
    pub next_turn: Option<Instant>,
    /// The turns that had no job, over its whole life.
    pub missed_turns: u32,
    /// Whether it has failed permanently, is abandoned, or is in a backoff after two failures in a row.
    /// A periodic unit also is from two failed jobs in a row, or one job that outlasts two further
    /// turns, until a job succeeds.
    pub in_trouble: bool,
    /// Whether a unit of an owner that runs beneath it is in trouble, at any depth.
    pub trouble_beneath: bool,
    /// The subtasks and threads that are left of a run whose future has ended.
    pub held_by: Option<Name>,
    /// What it waits for, in words, or else what its latest run last said that it was doing.
    pub detail: Option<Name>,
    /// Why it does not run, or is being stopped, although nothing is wrong with it.
    pub waits_for: Option<WaitReason>,
}

impl ChildStatus {
    /// The status of a unit that has had no error, restart or detail.
    #[inline]
    pub(in crate::machines) fn brief(
        id: UnitId,
        name: Name,
        state: ChildState,
        since: Instant,
        ready: bool,
    ) -> Self {
        Self {
            id,
            name,
            state,
            since,
            ready,
            restarts: 0,
            panics: 0,
            last_error: None,
            next_retry: None,
            next_turn: None,
            missed_turns: 0,
            in_trouble: state == ChildState::Abandoned,
            trouble_beneath: false,
            held_by: None,
            detail: None,
            waits_for: None,
        }
    }
}

/// A unit that failed permanently.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// Which attach failed. A detach by this id never removes a later child of the same name.
    pub id: UnitId,
    /// Its name.
    pub name: Name,
    /// The error of its last run.
    pub error: SharedError,
    /// Its runs after the first, over its whole life.
    pub restarts: u32,
    /// Whether its last run panicked.
    pub panicked: bool,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} failed", self.name)?;
        match self.restarts {
            0 => {}
            1 => f.write_str(" after 1 restart")?,
            n => write!(f, " after {n} restarts")?,
        }
        write!(f, ": {:#}", self.error)
    }
}

impl core::error::Error for Failure {
    fn source(&self) -> Option<&(dyn core::error::Error + 'static)> {
        Some(&*self.error)
    }
}

/// How many units are in each state.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts(
    [usize; ChildState::ALL.len()],
    [usize; WaitReason::ALL.len()],
);

impl Counts {
    /// The number of units in `state`.
    pub fn of(&self, state: ChildState) -> usize {
        self.0[state as usize]
    }

    /// The number of units that [wait](ChildStatus::waits_for) for `reason`. They are counted in their
    /// states too.
    pub fn waiting(&self, reason: WaitReason) -> usize {
        self.1[reason as usize]
    }

    pub(crate) fn change_wait(&mut self, before: Option<WaitReason>, after: Option<WaitReason>) {
        before
            .into_iter()
            .for_each(|reason| self.1[reason as usize] -= 1);
        after
            .into_iter()
            .for_each(|reason| self.1[reason as usize] += 1);
    }

    /// The number of units in any state.
    pub fn total(&self) -> usize {
        self.0.iter().sum()
    }

    /// Each state with its count.
    pub fn iter(&self) -> impl Iterator<Item = (ChildState, usize)> + use<> {
        ChildState::ALL.iter().copied().zip(self.0)
    }

    pub(crate) fn enter(&mut self, state: ChildState) {
        self.0[state as usize] += 1;
    }

    pub(crate) fn leave(&mut self, state: ChildState) {
        self.0[state as usize] -= 1;
    }
}

impl core::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, more| {
            Self(
                core::array::from_fn(|state| sum.0[state] + more.0[state]),
                core::array::from_fn(|reason| sum.1[reason] + more.1[reason]),
            )
        })
    }
}

impl fmt::Debug for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
