//! Three candidates compete for one lease, each as a state machine under a supervisor.
//!
//! The first leader crashes without giving the lease up. Another is elected once the lease has
//! expired, and the one that crashed is restarted as a follower. At the stop, the leader resigns.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use controls_tokio::fsm::{
    Directive, Handle, Handler, Inbox, Machine, Runner, Suspend, Transition, Turn,
};
use controls_tokio::{
    BoxError, Instant, RestartPolicy, RunResult, SharedError, StopReason, Supervisor,
};
use tokio::sync::mpsc::{self, UnboundedSender};

const CANDIDATES: [&str; 3] = ["north", "east", "west"];
const LEASE_LENGTH: Duration = Duration::from_millis(600);
const BID_INTERVAL: Duration = Duration::from_millis(50);

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let candidates = Supervisor::new(controls_tokio::runtime());
    let lease = Arc::new(Mutex::new(Lease::default()));
    let (elected, mut elections) = mpsc::unbounded_channel();
    // Longer than the lease, so that the others have taken over by the time it is back.
    let restart = RestartPolicy::on_failure().backoff(3 * LEASE_LENGTH, 3 * LEASE_LENGTH);

    let mut handles: Vec<Handle<Election>> = Vec::new();
    for (id, name) in CANDIDATES.into_iter().enumerate() {
        let candidate = Candidate {
            id,
            lease: lease.clone(),
            elected: elected.clone(),
        };
        let (child, handle) =
            Runner::<Election>::new(Role::Follower).child(name, move || candidate.clone());
        candidates.attach(child.restart(restart.clone()))?;
        handles.push(handle);
    }
    let mut events = candidates.events();
    candidates.start()?;

    let first = elections.recv().await.ok_or("no one was elected")?;
    handles[first]
        .send(Crash)
        .await
        .map_err(|_| "the leader has already ended")?;
    while elections.recv().await.ok_or("no one took over")? == first {}

    let name = CANDIDATES[first];
    while candidates
        .child(name)
        .is_some_and(|child| child.restarts == 0 || !child.ready)
    {
        events.recv().await.ok_or("the supervisor has stopped")?;
    }
    println!("{name} is back, as {:?}", handles[first].state());

    let report = candidates.stop(Duration::from_secs(2)).await;
    println!("{report}");
    if !report.is_clean() {
        return Err(report.into());
    }
    match lease.lock().expect("no holder of this lock panics").holder {
        Some((id, _)) => Err(format!("{} kept the lease", CANDIDATES[id]).into()),
        None => Ok(()),
    }
}

/// Stands for a row in a store that the candidates share.
#[derive(Default)]
struct Lease {
    /// Who holds it, and until when.
    holder: Option<(usize, Instant)>,
    term: u64,
}

impl Lease {
    /// Takes or renews the lease and gives its term, unless another candidate holds it.
    fn bid(&mut self, id: usize, now: Instant) -> Option<u64> {
        match self.holder.filter(|&(_, expiry)| now < expiry) {
            Some((holder, _)) if holder != id => return None,
            Some(_) => {}
            None => self.term += 1,
        }
        self.holder = Some((id, now + LEASE_LENGTH));
        Some(self.term)
    }
}

struct Election;

#[derive(Clone, Debug)]
enum Role {
    Follower,
    Leader { term: u64 },
    Retired,
    Crashed,
}

#[derive(Debug)]
enum Event {
    Won { term: u64 },
    Lost,
    Shutdown,
    Failed(SharedError),
}

enum Action {
    Announce { term: u64 },
    Resign,
    Report(SharedError),
}

/// The one command, which stands for a machine losing power.
struct Crash;

impl Machine for Election {
    type State = Role;
    type Event = Event;
    type Action = Action;
    type Command = Crash;

    fn transition(role: &Role, event: Event) -> Result<Transition<Role, Action>, Event> {
        Ok(match (role, event) {
            (_, Event::Failed(error)) => Transition::to(Role::Crashed).then(Action::Report(error)),
            (Role::Follower | Role::Leader { .. }, Event::Won { term }) => {
                Transition::to(Role::Leader { term }).then(Action::Announce { term })
            }
            (Role::Leader { .. }, Event::Lost) => Transition::to(Role::Follower),
            (Role::Leader { .. }, Event::Shutdown) => {
                Transition::to(Role::Retired).then(Action::Resign)
            }
            (Role::Follower, Event::Shutdown) => Transition::to(Role::Retired),
            (_, invalid) => return Err(invalid),
        })
    }

    fn failure(error: SharedError) -> Event {
        Event::Failed(error)
    }

    fn shutdown(_: StopReason) -> Event {
        Event::Shutdown
    }

    fn inbox(_: &Role) -> Inbox {
        Inbox::Poll
    }

    fn is_failed(role: &Role) -> bool {
        matches!(role, Role::Crashed)
    }
}

#[derive(Clone)]
struct Candidate {
    id: usize,
    lease: Arc<Mutex<Lease>>,
    elected: UnboundedSender<usize>,
}

impl Candidate {
    fn lease(&self) -> MutexGuard<'_, Lease> {
        self.lease.lock().expect("no holder of this lock panics")
    }
}

impl Handler<Election> for Candidate {
    async fn dispatch(
        &mut self,
        role: &Role,
        command: Option<Crash>,
        turn: &Turn<Election>,
    ) -> Result<Directive<Event>, BoxError> {
        let held = match (role, command) {
            (Role::Retired | Role::Crashed, _) => return Ok(Directive::Terminate),
            (_, Some(Crash)) => return Err("the power failed".into()),
            (Role::Follower, None) => None,
            (Role::Leader { term }, None) => Some(*term),
        };
        let next_bid = Suspend::until(turn.now() + BID_INTERVAL);
        if turn.suspend(next_bid).await.is_err() {
            // The next turn brings the command or the stop that cut the wait short.
            return Ok(Directive::Continue);
        }
        let granted = self.lease().bid(self.id, turn.now());
        Ok(match granted {
            _ if granted == held => Directive::Continue,
            Some(term) => Directive::Transition(Event::Won { term }),
            None => Directive::Transition(Event::Lost),
        })
    }

    async fn perform(&mut self, action: Action, _: &Turn<Election>) -> RunResult {
        let name = CANDIDATES[self.id];
        match action {
            Action::Announce { term } => {
                println!("{name} leads in term {term}");
                self.elected.send(self.id)?;
            }
            Action::Resign => {
                println!("{name} resigns");
                self.lease().holder.take_if(|(id, _)| *id == self.id);
            }
            Action::Report(error) => println!("{name} is lost: {error}"),
        }
        Ok(())
    }
}
