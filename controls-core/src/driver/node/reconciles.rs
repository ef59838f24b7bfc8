//! Works through a supervisor's reconciles in the order of their calls, and keeps their answers.
//! The caller takes the first steps, and a task the rest.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::Node;
use super::actions::{Action, Actions};
use crate::machines::reports::Reconciled;
use crate::machines::{Leftover, Pass};
use crate::support::catch::discard;
use crate::values::Error;

/// Enough for a set of 10,000 that takes the place of 10,000 others.
const STEPS_OF_THE_CALLER: usize = 192;
const STEPS_IN_A_TURN: usize = 16;

type Answer = Result<Reconciled, Error>;

/// A wanted set on its way into the machine.
pub(in crate::driver) trait Feed: Send {
    /// Deals with one batch. Ready once no child is left, with an error if the pass is to be given up.
    fn step(&mut self, node: &Arc<Node>, pass: Pass) -> Poll<Result<(), Error>>;
}

type Job = (Pass, Box<dyn Feed>);

#[derive(Default)]
pub(super) struct Reconciles {
    /// The jobs behind the one under way, or `None` if there is none under way.
    queue: Option<VecDeque<Job>>,
    /// One entry for each [`Ticket`].
    answers: BTreeMap<Pass, Option<Answer>>,
}

impl Reconciles {
    pub(super) fn answer(&mut self, pass: Pass, answer: Answer, actions: &mut Actions) {
        match self.answers.get_mut(&pass) {
            Some(slot) => (*slot, actions.changed) = (Some(answer), true),
            None => actions.push(Action::Discard(Leftover::other(answer))),
        }
    }
}

impl Node {
    pub(in crate::driver) fn reconcile(
        self: &Arc<Self>,
        feed: Box<dyn Feed>,
        budget: Duration,
    ) -> Result<Ticket, Error> {
        let mut feed = Some(feed);
        let pass = self.update(|locked, now| {
            let pass = locked.machine.supervisor().begin_pass(now + budget)?;
            locked.reconciles.answers.insert(pass, None);
            // A stop is not over while children wait here to be dropped.
            locked.dismissing += 1;
            match &mut locked.reconciles.queue {
                Some(queue) => queue.extend(feed.take().map(|feed| (pass, feed))),
                idle => *idle = Some(VecDeque::new()),
            }
            Ok(pass)
        })?;
        let mut feeder = Feeder {
            node: self.clone(),
            job: feed.map(|feed| (pass, feed)),
        };
        if feeder.advance(STEPS_OF_THE_CALLER).is_pending() {
            self.runtime
                .spawn_chore("a reconcile", move || feeder.advance(STEPS_IN_A_TURN));
        }
        Ok(Ticket {
            node: self.clone(),
            pass,
        })
    }
}

struct Feeder {
    node: Arc<Node>,
    job: Option<Job>,
}

impl Feeder {
    /// Ready once no job is left.
    fn advance(&mut self, steps: usize) -> Poll<()> {
        for _ in 0..steps {
            let Some((pass, feed)) = &mut self.job else {
                break;
            };
            if let Poll::Ready(fed) = feed.step(&self.node, *pass) {
                let pass = *pass;
                self.job = self.next_job(pass, fed.err());
            }
        }
        self.job.as_ref().map_or(Poll::Ready(()), |_| Poll::Pending)
    }

    fn next_job(&self, ended: Pass, refusal: Option<Error>) -> Option<Job> {
        self.node.update(|locked, _| {
            if let Some(error) = refusal {
                locked.machine.supervisor().give_up(ended, error);
            }
            locked.dismissing -= 1;
            let queue = &mut locked.reconciles.queue;
            queue.take_if(|queue| queue.is_empty());
            queue.as_mut()?.pop_front()
        })
    }
}

/// The right to one reconcile's answer.
pub(in crate::driver) struct Ticket {
    node: Arc<Node>,
    pass: Pass,
}

impl Ticket {
    pub(in crate::driver) async fn answer(self) -> Answer {
        self.node
            .wait_for(|locked| locked.reconciles.answers.get_mut(&self.pass)?.take())
            .await
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let unread = self.node.lock().reconciles.answers.remove(&self.pass);
        discard(unread);
    }
}
