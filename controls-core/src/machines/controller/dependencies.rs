//! Which service may run, given the others. It tells a service only to start or to stop.
//!
//! Each service keeps counts of its neighbours' states, so a change costs one step for each edge.
//! A service that runs and must stop counts as down. So its bound dependants must stop too, and it is
//! stopped only after them: a chain stops from its last dependant.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use crate::machines::unit::Activity;
use crate::values::{StopReason, WaitReason};

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub(super) service: usize,
    pub(super) bound: bool,
}

pub(super) enum Decision {
    Start,
    Restart(StopReason),
    /// It is in a backoff, and a service that it is bound to has gone down.
    FollowOutage,
    /// The service at this index has ended permanently.
    FailFor(usize),
}

/// What a service waits for when its dependency waits. The first leaves the process ready, and wins.
const INHERITED: [WaitReason; 2] = [WaitReason::Condition, WaitReason::Resource];

/// Which of [`INHERITED`] a service passes on to its dependants.
fn passed_on(activity: Activity) -> Option<usize> {
    Some(usize::from(activity.waits_for? != WaitReason::Condition))
}

#[derive(Debug, Default)]
struct Vertex {
    needs: Vec<Edge>,
    dependants: Vec<Edge>,
    activity: Activity,
    /// It is ready, and need not stop.
    up: bool,
    needs_down: u32,
    bound_needs_down: u32,
    /// How many of its needs pass on each of [`INHERITED`]: all of them, and the bound ones.
    waiting_needs: [[u32; 2]; 2],
    inherited: Option<WaitReason>,
    active_bound_dependants: u32,
    restart_requested: bool,
    /// A service that it cannot do without has ended permanently.
    ended_need: Option<usize>,
    /// The same, of one that it needs only to begin.
    ended_need_of_first_run: Option<usize>,
    was_failed: bool,
    ended: bool,
    is_cleanup: bool,
    queued: bool,
}

impl Vertex {
    fn count_waiting_need(&mut self, need: Activity, bound: bool, upwards: bool) {
        if let Some([all, bound_ones]) = passed_on(need).map(|kind| &mut self.waiting_needs[kind]) {
            adjust_count(all, true, upwards);
            adjust_count(bound_ones, bound, upwards);
        }
    }

    fn must_stop(&self) -> bool {
        self.activity.active
            && (self.bound_needs_down > 0 || self.restart_requested || self.ended_need.is_some())
    }

    fn decision(&mut self) -> Option<Decision> {
        let awaits_first_run = self.activity.wants_start && !self.activity.has_run;
        if self.active_bound_dependants > 0 || self.ended || self.was_failed {
            None
        } else if let Some(ended_need) = self
            .ended_need
            .or(self.ended_need_of_first_run.filter(|_| awaits_first_run))
        {
            self.was_failed = true;
            Some(Decision::FailFor(ended_need))
        } else if self.activity.backs_off && self.bound_needs_down > 0 {
            Some(Decision::FollowOutage)
        } else if self.must_stop() && !self.activity.stopping {
            Some(Decision::Restart(if self.bound_needs_down > 0 {
                StopReason::Dependency
            } else {
                StopReason::Restart
            }))
        } else {
            let awaited = if self.activity.has_run {
                self.bound_needs_down
            } else {
                self.needs_down
            };
            (self.activity.wants_start && awaited == 0).then_some(Decision::Start)
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Dependencies {
    vertices: Vec<Vertex>,
    /// The services that may have a decision waiting.
    queue: VecDeque<usize>,
    ready: usize,
    ended: usize,
    /// The services that have not ended and are no cleanups.
    working: usize,
}

impl Dependencies {
    pub(super) fn add(&mut self, needs: Vec<Edge>, is_cleanup: bool) {
        self.working += usize::from(!is_cleanup);
        let (service, mut vertex) = (self.vertices.len(), Vertex::default());
        for edge in &needs {
            vertex.count_waiting_need(self.vertices[edge.service].activity, edge.bound, true);
            self.vertices[edge.service].dependants.push(Edge {
                service,
                bound: edge.bound,
            });
        }
        self.vertices.push(Vertex {
            needs_down: needs.len() as u32,
            bound_needs_down: needs.iter().filter(|edge| edge.bound).count() as u32,
            needs,
            is_cleanup,
            activity: Activity {
                wants_start: true,
                ..Activity::default()
            },
            ..vertex
        });
        self.enqueue(service);
    }

    pub(super) fn needs(&self, service: usize) -> &[Edge] {
        &self.vertices[service].needs
    }

    pub(super) fn count_dependants(&self, service: usize) -> usize {
        self.vertices[service].dependants.len()
    }

    pub(super) fn all_ready(&self) -> bool {
        self.ready == self.vertices.len()
    }

    /// Cleanups do not count. But a controller that never had anything else goes on, for a program
    /// whose work is elsewhere.
    pub(super) fn all_ended(&self) -> bool {
        self.working == 0 && (self.ended > 0 || self.vertices.is_empty())
    }

    pub(super) fn has_work(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(super) fn observe(&mut self, service: usize, activity: Activity) {
        let vertex = &mut self.vertices[service];
        let before = core::mem::replace(&mut vertex.activity, activity);
        if before == activity {
            return;
        }
        vertex.restart_requested &= activity.active;
        let counts = |activity: Activity| {
            usize::from(activity.ready || activity.waits_for == Some(WaitReason::Condition))
        };
        self.ready = self.ready + counts(activity) - counts(before);
        if passed_on(before) != passed_on(activity) {
            self.visit(
                service,
                |vertex| &mut vertex.dependants,
                |dependant, bound| {
                    dependant.count_waiting_need(before, bound, false);
                    dependant.count_waiting_need(activity, bound, true);
                },
            );
        }
        if before.active != activity.active {
            self.visit(
                service,
                |vertex| &mut vertex.needs,
                |need, bound| {
                    adjust_count(&mut need.active_bound_dependants, bound, activity.active);
                },
            );
        }
        self.propagate(service);
        self.enqueue(service);
    }

    pub(super) fn request_restart(&mut self, service: usize) {
        self.vertices[service].restart_requested = true;
        self.enqueue(service);
    }

    /// The service will never be ready again.
    pub(super) fn end(&mut self, service: usize) {
        if !core::mem::replace(&mut self.vertices[service].ended, true) {
            self.ended += 1;
            self.working -= usize::from(!self.vertices[service].is_cleanup);
            self.visit(
                service,
                |vertex| &mut vertex.dependants,
                |dependant, bound| {
                    let ended_need = if bound {
                        &mut dependant.ended_need
                    } else {
                        &mut dependant.ended_need_of_first_run
                    };
                    ended_need.get_or_insert(service);
                },
            );
        }
    }

    /// Undoes [`end`](Self::end), for a service that is to run again.
    pub(super) fn revive(&mut self, service: usize) {
        let vertex = &mut self.vertices[service];
        vertex.was_failed = false;
        if core::mem::take(&mut vertex.ended) {
            (self.ended, self.working) = (self.ended - 1, self.working + 1);
            for dependant in self.vertices[service].dependants.clone() {
                let needs = self.vertices[dependant.service].needs.iter();
                let ended = |bound| {
                    needs
                        .clone()
                        .find(|need| need.bound == bound && self.vertices[need.service].ended)
                };
                let [bound, unbound] =
                    [true, false].map(|bound| ended(bound).map(|need| need.service));
                let dependant = &mut self.vertices[dependant.service];
                (dependant.ended_need, dependant.ended_need_of_first_run) = (bound, unbound);
            }
        }
        self.enqueue(service);
    }

    /// The next service in the queue, and what it must be told, if anything.
    pub(super) fn next(&mut self) -> Option<(usize, Option<Decision>)> {
        let service = self.queue.pop_front()?;
        self.vertices[service].queued = false;
        self.propagate(service);

        Some((service, self.vertices[service].decision()))
    }

    /// What the service now waits for because a dependency does, and which that is. `None` if it
    /// has not changed.
    pub(super) fn new_inherited_wait(
        &mut self,
        service: usize,
    ) -> Option<Option<(WaitReason, usize)>> {
        let vertex = &mut self.vertices[service];
        // After its first run, only those that it is bound to hold it back.
        let only_bound = vertex.activity.has_run;
        let kind = vertex
            .waiting_needs
            .iter()
            .position(|counts| counts[usize::from(only_bound)] > 0);
        let reason = kind.map(|kind| INHERITED[kind]);
        if core::mem::replace(&mut vertex.inherited, reason) == reason {
            return None;
        }
        let need = self.vertices[service].needs.iter().find(|need| {
            (need.bound || !only_bound) && passed_on(self.vertices[need.service].activity) == kind
        });
        Some(reason.zip(need.map(|need| need.service)))
    }

    /// Tells the dependants if the service has come up or gone down.
    fn propagate(&mut self, service: usize) {
        let vertex = &mut self.vertices[service];
        let up = vertex.activity.ready && !vertex.must_stop();
        if core::mem::replace(&mut vertex.up, up) != up {
            self.visit(
                service,
                |vertex| &mut vertex.dependants,
                |dependant, bound| {
                    adjust_count(&mut dependant.needs_down, true, !up);
                    adjust_count(&mut dependant.bound_needs_down, bound, !up);
                },
            );
        }
    }

    fn visit(
        &mut self,
        service: usize,
        edges: fn(&mut Vertex) -> &mut Vec<Edge>,
        change: impl Fn(&mut Vertex, bool),
    ) {
        let taken = core::mem::take(edges(&mut self.vertices[service]));
        for edge in &taken {
            change(&mut self.vertices[edge.service], edge.bound);
            self.enqueue(edge.service);
        }
        *edges(&mut self.vertices[service]) = taken;
    }

    fn enqueue(&mut self, service: usize) {
        if !core::mem::replace(&mut self.vertices[service].queued, true) {
            self.queue.push_back(service);
        }
    }
}

fn adjust_count(count: &mut u32, applies: bool, upwards: bool) {
    match (applies, upwards) {
        (true, true) => *count += 1,
        (true, false) => *count -= 1,
        (false, _) => {}
    }
}
