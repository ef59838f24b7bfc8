//! What keeps a unit from running although nothing is wrong with it: a pause, a condition, a resource
//! or its supervisor's limit.
//!
//! Each of the first three stops a run as a forced restart does, and the next run then waits.

use alloc::format;
use core::time::Duration;

use super::{AfterStop, Env, Permit, Phase, Unit};
use crate::machines::input::Availability;
use crate::machines::output::Verbosity;
use crate::machines::reports::EventKind;
use crate::policy::{Budget, Rules};
use crate::values::{Name, SharedError, StopReason, WaitReason};

#[derive(Debug, Default)]
pub(super) struct Waits {
    /// The budget for the stop of its run, while it is paused.
    pause: Option<Duration>,
    lacks_condition: bool,
    lacks_resource: bool,
    /// The resource that it lacks, once the driver has said which.
    resource: Option<Name>,
    resource_failure: Option<SharedError>,
    /// Its task has yet to look at its resources again.
    must_recheck: bool,
    is_queued: bool,
    /// The wait of a service that it depends on, and that service. The controller holds it back.
    inherited: Option<(WaitReason, Name)>,
    /// What the status says.
    shown: Option<(WaitReason, Name)>,
}

impl Waits {
    /// `None` for a unit that can run from the start.
    pub(super) fn at_first(rules: &Rules) -> Option<Self> {
        if !rules.has_condition && !rules.needs_resources {
            return None;
        }
        let mut waits = Self {
            lacks_condition: rules.has_condition,
            lacks_resource: rules.needs_resources,
            ..Self::default()
        };
        waits.shown = waits
            .reason()
            .map(|reason| (reason, waits.describe(reason)));
        Some(waits)
    }

    fn reason(&self) -> Option<WaitReason> {
        let reasons = [
            (self.pause.is_some(), WaitReason::Paused),
            (self.lacks_condition, WaitReason::Condition),
            (self.lacks_resource, WaitReason::Resource),
            (self.is_queued, WaitReason::Capacity),
        ];
        reasons
            .into_iter()
            .find_map(|(applies, reason)| applies.then_some(reason))
    }

    fn describe(&self, reason: WaitReason) -> Name {
        if let Some((_, dependency)) = self
            .inherited
            .as_ref()
            .filter(|_| self.reason() != Some(reason))
        {
            return format!("waiting for {dependency:?}").into();
        }
        match (reason, &self.resource) {
            (WaitReason::Paused, _) => "paused".into(),
            (WaitReason::Condition, _) => "waiting for its condition".into(),
            (WaitReason::Resource, Some(name)) => format!("waiting for {name:?}").into(),
            (WaitReason::Resource, None) => "waiting for a resource".into(),
            (WaitReason::Capacity, _) => "waiting for a sibling to end".into(),
        }
    }
}

impl Unit {
    #[inline(always)]
    fn waits(&self) -> Option<&Waits> {
        Some(&self.steering()?.waits)
    }

    fn waits_mut(&mut self) -> &mut Waits {
        &mut self.steering_mut().waits
    }

    /// Whether no run may begin, even with a permit.
    #[inline(always)]
    pub(super) fn must_wait(&self) -> bool {
        self.waits().is_some_and(|waits| {
            waits
                .reason()
                .is_some_and(|reason| reason != WaitReason::Capacity)
        })
    }

    #[inline(always)]
    pub(in crate::machines) fn waits_for(&self) -> Option<WaitReason> {
        Some(self.waits()?.shown.as_ref()?.0)
    }

    pub(super) fn wait_text(&self) -> Option<Name> {
        Some(self.waits()?.shown.as_ref()?.1.clone())
    }

    pub(in crate::machines) fn is_paused(&self) -> bool {
        self.waits().is_some_and(|waits| waits.pause.is_some())
    }

    pub(super) fn lacks_resource(&self) -> bool {
        self.waits().is_some_and(|waits| waits.lacks_resource)
    }

    /// Keeps further runs from beginning. The owner stops the one under way, with
    /// [`restart`](Self::restart).
    pub(in crate::machines) fn pause<D: Default>(
        &mut self,
        budget: Duration,
        env: &mut Env<'_, D>,
    ) {
        self.waits_mut().pause = Some(budget);
        if self.phase == Phase::Stopping {
            self.restart(StopReason::Pause, env);
        }
    }

    pub(in crate::machines) fn resume<D>(&mut self, _: &mut Env<'_, D>) {
        if self.is_paused() {
            self.waits_mut().pause = None;
        }
    }

    /// Stops the run, to begin another when nothing speaks against that.
    pub(in crate::machines) fn restart<D: Default>(
        &mut self,
        reason: StopReason,
        env: &mut Env<'_, D>,
    ) {
        let (reason, budget) = match self.waits().and_then(|waits| waits.pause) {
            Some(budget) => (StopReason::Pause, Budget::until(env.now + budget)),
            None => (reason, env.shared.default_budget()),
        };
        self.stop(reason, AfterStop::Restart, budget, env.now, env);
    }

    /// Notes that it is in the queue of a supervisor that has no room for it.
    pub(in crate::machines) fn enqueue<D>(&mut self, _: &mut Env<'_, D>) {
        self.waits_mut().is_queued = true;
    }

    pub(in crate::machines) fn inherit_wait(&mut self, wait: Option<(WaitReason, Name)>) {
        self.waits_mut().inherited = wait;
    }

    pub(super) fn on_condition<D: Default>(&mut self, holds: bool, env: &mut Env<'_, D>) {
        self.waits_mut().lacks_condition = !holds;
        if !holds && self.phase == Phase::Running {
            self.restart(StopReason::Condition, env);
        }
    }

    pub(super) fn on_resources<D: Default>(
        &mut self,
        availability: Availability,
        env: &mut Env<'_, D>,
    ) {
        let waits = self.waits_mut();
        waits.lacks_resource = !matches!(availability, Availability::Live);
        waits.resource_failure = None;
        match availability {
            Availability::Live => {}
            Availability::Failed(error) => waits.resource_failure = Some(error),
            Availability::Down { name, budget } => {
                if waits.resource.replace(name.clone()) != Some(name) {
                    waits
                        .shown
                        .take_if(|(reason, _)| *reason == WaitReason::Resource);
                }
                if matches!(self.phase, Phase::Running | Phase::Stopping) {
                    let budget = env.shared.default_budget().capped(env.now + budget);
                    self.stop(
                        StopReason::Dependency,
                        AfterStop::Restart,
                        budget,
                        env.now,
                        env,
                    );
                }
                self.follow_outage(env);
            }
        }
    }

    /// The resource may have been restarted too. If not, the task reports its failure again.
    pub(super) fn forget_resource_failure(&mut self) {
        let waits = self.waits_mut();
        waits.must_recheck = waits.resource_failure.take().is_some();
    }

    pub(super) fn must_recheck_resources(&self) -> bool {
        self.waits().is_some_and(|waits| waits.must_recheck)
    }

    /// The task looks at its resources in every poll.
    #[inline(always)]
    pub(super) fn note_resources_checked(&mut self) {
        if self.must_recheck_resources() {
            self.waits_mut().must_recheck = false;
        }
    }

    /// The unit gets its task, and cannot run yet.
    pub(super) fn begin_waiting<D>(&mut self, env: &mut Env<'_, D>) {
        self.phase = Phase::Waiting;
        // A resource is most often live, which the task is about to report.
        if self.waits_for() == Some(WaitReason::Condition) {
            self.emit_wait(env);
        }
    }

    fn emit_wait<D>(&self, env: &mut Env<'_, D>) {
        if let Some((reason, text)) = self.waits().and_then(|waits| waits.shown.clone()) {
            env.emit_at(Verbosity::Failures, &self.name, || EventKind::Waiting {
                reason,
                text,
            });
        }
    }

    /// Follows every change to a unit that has such state.
    pub(super) fn update_waits<D: Default>(&mut self, env: &mut Env<'_, D>) {
        if let Some(error) = self.waits_mut().resource_failure.clone()
            && !self.is_exiting()
        {
            self.force_failure(error, StopReason::Dependency, env);
        }
        if self.must_wait() {
            if self.permit == Permit::Granted {
                self.permit = Permit::None;
            }
            // A condition that comes back does not end a backoff, or one that flaps would defeat it.
            let is_over = self.deadline <= env.now || self.is_paused();
            if self.phase == Phase::Backoff && is_over && !self.awaits_outage() {
                self.enter(Phase::Waiting, env.now);
            }
        }
        let (is_in_line, has_ended) =
            (self.wants_start(), self.will_not_run() || self.is_exiting());
        let is_about_to_run = self.phase == Phase::Waiting;
        let waits = self.waits_mut();
        waits.is_queued &= is_in_line;
        let shown = waits.shown.as_ref().map(|(reason, _)| *reason);
        let inherited = waits.inherited.as_ref().map(|(reason, _)| *reason);
        let reason = match (waits.reason(), inherited) {
            _ if has_ended => None,
            // The process must not turn unready for the moment between the condition and the run.
            (None, None) if is_about_to_run && shown == Some(WaitReason::Condition) => shown,
            // A follower has no use for the resource either.
            (Some(WaitReason::Resource), Some(WaitReason::Condition)) => inherited,
            (own, inherited) => own.or(inherited),
        };
        if reason != shown {
            waits.shown = reason.map(|reason| (reason, waits.describe(reason)));
            self.emit_wait(env);
        }
    }
}
