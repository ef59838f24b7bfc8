//! The wait for a run's links: the subtasks, threads and nested owners that outlast its future.
//!
//! After a clean end the subtasks are awaited, and the end counts once all links are gone. A failure
//! counts at once, and the subtasks are dropped. In both cases the next run and the unit's exit wait.

use core::time::Duration;

use super::{Env, Phase, Unit};
use crate::machines::command::Action;
use crate::machines::input::{Links, RunEnd};
use crate::machines::reports::EventKind;
use crate::policy::{ABANDON_AFTER, Asked, Verdict, classify};
use crate::values::{Instant, Name};

/// How long the report of a terminal failure waits for the run's subtasks. Dropping them takes one
/// poll each, so the owner normally hears only when all that the run had is free again.
const REPORT_AFTER: Duration = Duration::from_micros(500);

/// A run whose future has ended, and which is held by its links.
#[derive(Debug, Default)]
pub(super) struct Held {
    /// `None` until the task has reported them.
    links: Option<Links>,
    /// `None` after a clean end, which waits for as long as it takes.
    failure: Option<HeldFailure>,
    is_abandoned: bool,
}

#[derive(Clone, Copy, Debug)]
struct HeldFailure {
    at: Instant,
    abandon_at: Instant,
    panicked: bool,
}

impl Unit {
    /// The run's future has ended, and its context is still open.
    pub(super) fn wait_for_links<D>(&mut self, end: RunEnd, env: &mut Env<'_, D>) {
        let asked = self.asked(&end, env);
        if let Verdict::Finished | Verdict::Repeat = classify(&self.rules, end.ending, asked) {
            // After a cancel a clean end changes nothing, so it need not be kept.
            if asked != Asked::Cancelled {
                self.cold().clean_end = Some((end.ending, asked));
            }
            return self.command.action = Action::JoinSubtasks;
        }
        let deadline = env
            .shared
            .default_budget()
            .deadline(env.now, self.rules.stop_timeout);
        let failure = HeldFailure {
            at: env.now,
            abandon_at: deadline + ABANDON_AFTER,
            panicked: end.has_panicked(),
        };
        self.cold().clean_end = None;
        self.apply_verdict(end, env);
        self.cold()
            .held
            .get_or_insert_default()
            .failure
            .get_or_insert(failure);
        self.command.action = Action::CloseContext;
    }

    #[inline(always)]
    pub(super) fn on_context_closed<D>(&mut self, links: Option<Links>, env: &mut Env<'_, D>) {
        match links {
            Some(links) => self.links_remain(links, env),
            None => self.links_gone(env),
        }
        self.decide_next(env);
    }

    fn links_remain<D>(&mut self, links: Links, env: &mut Env<'_, D>) {
        self.command.action = Action::CloseContext;
        self.cold().was_aborted |= self.command.abort && links.has_work;
        let has_abandoned = links.has_abandoned || self.has_abandoned_links();
        self.cold().held.get_or_insert_default().links = Some(links);
        if has_abandoned {
            self.abandon_links(env);
        }
    }

    #[inline(always)]
    pub(super) fn links_gone<D>(&mut self, env: &mut Env<'_, D>) {
        self.command.action = Action::Wait;
        let Some(cold) = &mut self.cold else {
            return;
        };
        cold.held = None;
        // The run lasted until now, so a cancel until now came in time to make it a clean stop.
        if let (Some((ending, asked)), None) = (cold.clean_end.take(), self.command.cancel) {
            self.apply_verdict(RunEnd::new(ending, None).when(asked), env);
        }
    }

    /// Gives up on the links. The next run still waits for them, so that two never overlap.
    pub(super) fn abandon_links<D>(&mut self, env: &mut Env<'_, D>) {
        let held = self.cold().held.get_or_insert_default();
        if !core::mem::replace(&mut held.is_abandoned, true) && self.phase != Phase::Abandoned {
            env.emit(&self.name, EventKind::Abandoned);
        }
        // A stop need not wait again for what has outlasted a whole budget already.
        if self.is_exiting()
            && !self.hooks_due
            && matches!(self.phase, Phase::Stopping | Phase::Aborted)
        {
            self.abandon(env);
        }
    }

    /// When the links of a failed run are abandoned. During a stop, its deadline applies instead.
    pub(in crate::machines) fn links_deadline(&self) -> Instant {
        match (self.held(), self.phase) {
            (
                Some(Held {
                    links:
                        Some(Links {
                            is_only_nested: false,
                            ..
                        }),
                    failure: Some(failure),
                    is_abandoned: false,
                }),
                Phase::Waiting | Phase::Backoff | Phase::Ended | Phase::AwaitingShutdown,
            ) => failure.abandon_at,
            _ => Instant::NEVER,
        }
    }

    /// The time before which the owner is not told of a terminal failure.
    pub(super) fn failure_report_due(&self) -> Instant {
        let failure = self.held().and_then(|held| held.failure);
        failure.map_or(Instant::ORIGIN, |failure| failure.at + REPORT_AFTER)
    }

    /// Notes a panic in a failed run that is held. Returns whether it is that run's first.
    pub(super) fn note_first_panic(&mut self) -> bool {
        let failure = self
            .cold()
            .held
            .as_mut()
            .and_then(|held| held.failure.as_mut());
        failure.is_none_or(|failure| !core::mem::replace(&mut failure.panicked, true))
    }

    fn held(&self) -> Option<&Held> {
        self.cold.as_ref()?.held.as_ref()
    }

    pub(super) fn is_held(&self) -> bool {
        self.held().is_some()
    }

    pub(super) fn held_by(&self) -> Option<Name> {
        self.held()?.links.as_ref()?.names.clone()
    }

    pub(super) fn is_held_after_failure(&self) -> bool {
        self.held().is_some_and(|held| held.failure.is_some())
    }

    pub(super) fn has_abandoned_links(&self) -> bool {
        self.held().is_some_and(|held| held.is_abandoned)
    }
}
