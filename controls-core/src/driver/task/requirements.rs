//! Tells the machine whether a unit's conditions hold and its resources are live.
//!
//! The unit's own task watches them, so a resource needs no list of the units that follow it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use futures_core::Stream;

use crate::machines::{Availability, Input};
use crate::values::Name;

/// What a unit can [need](crate::Child::needs), such as a `Generational`.
pub trait Resource {
    /// Its view for one more unit.
    fn requirement(&self) -> impl Requirement;
}

impl<R: Resource> Resource for &R {
    fn requirement(&self) -> impl Requirement {
        R::requirement(self)
    }
}

impl<R: Resource> Resource for Arc<R> {
    fn requirement(&self) -> impl Requirement {
        R::requirement(self)
    }
}

/// One unit's view of a [`Resource`]. The unit's task makes these calls, so they must be quick.
pub trait Requirement: Send + 'static {
    /// Whether the resource is live, and arranges for a wake when that changes.
    ///
    /// Once this has answered `Live`, the resource should be kept for the unit. After it has gone down,
    /// it may be let go only in a call with `is_idle`, and is not `Live` again until then.
    fn poll_availability(&mut self, cx: &mut task::Context<'_>, is_idle: bool) -> Availability;

    /// The unit's run has failed, so this is a good time to check the resource.
    fn run_failed(&mut self) {}
}

struct Condition {
    /// `None` once it has ended, after which the condition does not hold.
    changes: Option<Pin<Box<dyn Stream<Item = bool> + Send>>>,
    holds: bool,
}

#[derive(Default, PartialEq)]
enum Reported {
    #[default]
    Nothing,
    Live,
    Down(Name),
    Failed,
}

#[derive(Default)]
pub(in crate::driver) struct Requirements {
    conditions: Vec<Condition>,
    resources: Vec<Box<dyn Requirement>>,
    did_hold: bool,
    reported: Reported,
}

/// A stream that is always ready must not keep the task to itself.
const CHANGES_IN_A_POLL: usize = 64;

impl Requirements {
    pub(in crate::driver) fn add_condition(
        &mut self,
        changes: impl Stream<Item = bool> + Send + 'static,
    ) {
        self.conditions.push(Condition {
            changes: Some(Box::pin(changes)),
            holds: false,
        });
    }

    pub(in crate::driver) fn add_resource(&mut self, resource: impl Requirement) {
        self.resources.push(Box::new(resource));
    }

    pub(super) fn run_failed(&mut self) {
        self.resources
            .iter_mut()
            .for_each(|resource| resource.run_failed());
    }

    /// What has changed since the last call, in the order in which the machine is to hear it.
    pub(super) fn poll_changes(
        &mut self,
        cx: &mut task::Context<'_>,
        is_idle: bool,
    ) -> [Option<Input>; 3] {
        let mut has_lapsed = false;
        for condition in &mut self.conditions {
            has_lapsed |= condition.poll(cx);
        }
        let holds =
            !self.conditions.is_empty() && self.conditions.iter().all(|condition| condition.holds);
        // Even a lapse that is over stops the run, since another process may have led meanwhile.
        let lapse =
            (has_lapsed && std::mem::take(&mut self.did_hold)).then_some(Input::Condition(false));
        let rise = (holds && !std::mem::replace(&mut self.did_hold, true))
            .then_some(Input::Condition(true));
        [lapse, self.poll_resources(cx, is_idle), rise]
    }

    fn poll_resources(&mut self, cx: &mut task::Context<'_>, is_idle: bool) -> Option<Input> {
        let all = self
            .resources
            .iter_mut()
            .map(|resource| resource.poll_availability(cx, is_idle));
        let worst = all.reduce(|worst, next| match (&worst, &next) {
            (Availability::Live, _) | (Availability::Down { .. }, Availability::Failed(_)) => next,
            _ => worst,
        })?;
        let reported = match &worst {
            Availability::Live => Reported::Live,
            Availability::Down { name, .. } => Reported::Down(name.clone()),
            Availability::Failed(_) => Reported::Failed,
        };
        let is_new = std::mem::replace(&mut self.reported, reported) != self.reported;
        // A unit that is run again has forgotten a failure.
        (is_new || self.reported == Reported::Failed).then(|| Input::Resources(Box::new(worst)))
    }
}

impl Condition {
    /// Takes the changes that are ready. Returns whether any said that it does not hold.
    fn poll(&mut self, cx: &mut task::Context<'_>) -> bool {
        let mut has_lapsed = false;
        for _ in 0..CHANGES_IN_A_POLL {
            let Some(Poll::Ready(change)) = self
                .changes
                .as_mut()
                .map(|changes| changes.as_mut().poll_next(cx))
            else {
                return has_lapsed;
            };
            self.holds = change == Some(true);
            has_lapsed |= !self.holds;
            if change.is_none() {
                self.changes = None;
            }
        }
        cx.waker().wake_by_ref();
        has_lapsed
    }
}
