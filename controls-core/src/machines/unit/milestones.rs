//! Tells callers who wait for one unit when it is ready, has stopped its run, or has ended.

use alloc::boxed::Box;

use super::{Env, Phase, Unit};
use crate::machines::output::{Milestone, Output};
use crate::machines::reports::UnitError;
use crate::values::{Error, StopKind, UnitId};

const MILESTONES: [Milestone; 3] = [Milestone::Ready, Milestone::RunStopped, Milestone::Ended];

impl Unit {
    pub(in crate::machines) fn watch(&mut self, milestone: Milestone) {
        self.steering_mut().is_watched[milestone as usize] = true;
    }

    pub(super) fn report_milestones<D>(&mut self, env: &mut Env<'_, D>) {
        for milestone in MILESTONES {
            if self.is_watched_for(milestone)
                && let Some(result) = self.result_at(milestone, env.id)
            {
                self.reach(milestone, result, env);
            }
        }
    }

    /// The next run may begin within the same change, so this cannot wait for `report_milestones`.
    pub(super) fn report_run_stopped<D>(&mut self, kind: StopKind, env: &mut Env<'_, D>) {
        if self.is_watched_for(Milestone::RunStopped) {
            self.reach(Milestone::RunStopped, self.pause_result(kind), env);
        }
    }

    #[inline(always)]
    fn is_watched_for(&self, milestone: Milestone) -> bool {
        self.steering()
            .is_some_and(|steering| steering.is_watched[milestone as usize])
    }

    fn reach<D>(
        &mut self,
        milestone: Milestone,
        result: Result<(), UnitError>,
        env: &mut Env<'_, D>,
    ) {
        self.steering_mut().is_watched[milestone as usize] = false;
        env.output(Output::Reached(env.id, milestone, Box::new(result)));
    }

    fn pause_result(&self, kind: StopKind) -> Result<(), UnitError> {
        match kind {
            StopKind::Clean => Ok(()),
            kind => Err(Error::PauseTimeout {
                name: self.name.clone(),
                kind,
            }
            .into()),
        }
    }

    pub(in crate::machines) fn has_ended(&self) -> bool {
        self.is_done() || self.phase == Phase::AwaitingShutdown
    }

    /// `None` if the unit has not got that far.
    pub(in crate::machines) fn result_at(
        &self,
        milestone: Milestone,
        id: UnitId,
    ) -> Option<Result<(), UnitError>> {
        let unclean_stop = self
            .steering()
            .and_then(|steering| steering.unclean_stop.as_deref());
        match milestone {
            Milestone::Ready if self.is_ready() => Some(Ok(())),
            Milestone::Ready => {
                let ended = Error::AlreadyEnded {
                    name: self.name.clone(),
                };
                Some(self.result_at(Milestone::Ended, id)?.and(Err(ended.into())))
            }
            Milestone::RunStopped
                if self.phase == Phase::Abandoned || self.has_abandoned_links() =>
            {
                Some(self.pause_result(StopKind::Abandoned))
            }
            Milestone::RunStopped => {
                let has_run = matches!(
                    self.phase,
                    Phase::Running | Phase::Stopping | Phase::Aborted
                );
                let kind = unclean_stop.map_or(StopKind::Clean, |stop| stop.kind);
                (!has_run && !self.is_held()).then(|| self.pause_result(kind))
            }
            Milestone::Ended if !self.has_ended() => None,
            Milestone::Ended => Some(match (self.failure(id), unclean_stop) {
                (Some(failure), _) => Err(UnitError::Failed(failure)),
                (None, Some(stop)) => Err(UnitError::Unclean(stop.clone())),
                (None, None) => Ok(()),
            }),
        }
    }
}
