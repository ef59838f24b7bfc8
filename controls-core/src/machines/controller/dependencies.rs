//! Which service may run, given the others. It tells a service only to start or to stop.
//!
//! Each service keeps counts of its neighbours' states, so a change costs one step for each edge.
//! A service that runs and must stop counts as down. So its bound dependants must stop too, and it is
//! stopped only after them: a chain stops from its last dependant.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use crate::machines::unit::Activity;
use crate::values::StopReason;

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

#[derive(Debug, Default)]
struct Vertex {
    needs: Vec<Edge>,
    dependants: Vec<Edge>,
    activity: Activity,
    /// It is ready, and need not stop.
    up: bool,
    needs_down: u32,
    bound_needs_down: u32,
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
        let service = self.vertices.len();
        for edge in &needs {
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
            ..Vertex::default()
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
        let counts = |activity: Activity| usize::from(activity.ready || activity.stands_by);
        self.ready = self.ready + counts(activity) - counts(before);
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
