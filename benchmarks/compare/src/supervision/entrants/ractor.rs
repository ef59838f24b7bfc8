//! Named ractor actors, linked to an actor that respawns those that fail.

use std::marker::PhantomData;
use std::{error, fmt};

use ractor::{
    Actor, ActorCell, ActorProcessingErr, ActorRef, ActorStatus, SupervisionEvent, registry,
};

use super::Described;
use crate::supervision::child::{EXITS, Idle, Job, Name, STARTS};
use crate::supervision::fleet::{Dynamic, Fleet, Lookup, Snapshots};

type Outcome = Result<(), ActorProcessingErr>;

pub struct Ractor(ActorCell);

impl Described for Ractor {
    const NAME: &str = "ractor";
    const NOTE: &str = "named actors, linked to one that respawns them by hand, as its docs show. \
        Its snapshot is `get_children`: live handles, whose states are read later.";
}

/// It is also its own error, which tells the supervisor what to respawn.
#[derive(Clone, Copy)]
struct Worker<J>(Name, J);

impl<J: Job> Worker<J> {
    async fn launch(self, supervisor: ActorCell) {
        let spawned = Actor::spawn_linked(Some(self.0.into()), self, (), supervisor).await;
        spawned.expect("the name is unique");
    }
}

impl<J> fmt::Debug for Worker<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl<J> fmt::Display for Worker<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?} failed")
    }
}

impl<J> error::Error for Worker<J> {}

impl<J: Job> Actor for Worker<J> {
    type Msg = ();
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<()>, (): ()) -> Outcome {
        Ok(())
    }

    // A failure in `pre_start` would go to the spawner, and not to the supervisor.
    async fn post_start(&self, _: ActorRef<()>, (): &mut ()) -> Outcome {
        if self.1.fails() {
            return Err(Box::new(*self));
        }
        STARTS.report();
        Ok(())
    }

    async fn post_stop(&self, _: ActorRef<()>, (): &mut ()) -> Outcome {
        EXITS.report();
        Ok(())
    }
}

struct Respawner<J>(PhantomData<J>);

impl<J: Job> Actor for Respawner<J> {
    type Msg = ();
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<()>, (): ()) -> Outcome {
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<()>,
        event: SupervisionEvent,
        (): &mut (),
    ) -> Outcome {
        if let SupervisionEvent::ActorFailed(_, error) = event {
            let worker = error.downcast::<Worker<J>>()?;
            worker.launch(myself.get_cell()).await;
        }
        Ok(())
    }
}

/// A child reports its start from `post_start`, just before ractor marks it as running.
fn runs(child: &ActorCell) -> bool {
    matches!(
        child.get_status(),
        ActorStatus::Starting | ActorStatus::Running
    )
}

impl Fleet for Ractor {
    async fn start<J: Job>(children: &[(Name, J)]) -> Self {
        let spawned = Actor::spawn(None, Respawner::<J>(PhantomData), ()).await;
        let supervisor = spawned.expect("the supervisor starts").0.get_cell();
        for &(name, job) in children {
            Worker(name, job).launch(supervisor.clone()).await;
        }
        Self(supervisor)
    }

    // `stop_children_and_wait` would spawn a further task for each child.
    async fn stop(&mut self) {
        let children = self.0.get_children();
        children.iter().for_each(|child| child.stop(None));
        for child in children {
            child.wait(None).await.expect("there is no timeout");
        }
        self.0.stop(None);
    }
}

impl Dynamic for Ractor {
    async fn attach(&mut self, name: Name) {
        Worker(name, Idle).launch(self.0.clone()).await;
    }

    async fn detach(&mut self, name: Name) {
        let child = registry::where_is(name).expect("the child is registered");
        assert!(child.stop_and_wait(None, None).await.is_ok());
    }
}

impl Lookup for Ractor {
    async fn is_running(&self, name: Name) -> bool {
        registry::where_is(name).as_ref().is_some_and(runs)
    }
}

impl Snapshots for Ractor {
    type Snapshot = Vec<ActorCell>;

    async fn snapshot(&self) -> Self::Snapshot {
        self.0.get_children()
    }

    fn count_running(snapshot: &Self::Snapshot) -> usize {
        snapshot.iter().filter(|child| runs(child)).count()
    }
}
