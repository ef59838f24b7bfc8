//! kameo actors under its own supervision.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use kameo::actor::{Actor, ActorRef, Spawn, WeakActorRef};
use kameo::error::{ActorStopReason, Infallible};
use kameo::mailbox;
use kameo::supervision::RestartPolicy;

use super::Described;
use crate::supervision::child::{EXITS, Idle, Job, Name, STARTS};
use crate::supervision::fleet::{Dynamic, Fleet, Lookup};

pub struct Tree<const REGISTERED: bool> {
    supervisor: ActorRef<Parent>,
    newest: Option<ActorRef<Worker<Idle>>>,
}
pub type Kameo = Tree<false>;
pub type KameoRegistered = Tree<true>;

impl Described for Kameo {
    const NAME: &str = "kameo";
    const NOTE: &str = "supervised actors with unbounded mailboxes. They have names only in the \
        `state` row, because each exit searches its whole registry.";
}

impl Described for KameoRegistered {
    const NAME: &str = Kameo::NAME;
    const NOTE: &str = Kameo::NOTE;
}

struct Parent;

impl Actor for Parent {
    type Args = ();
    type Error = Infallible;

    async fn on_start((): (), _: ActorRef<Self>) -> Result<Self, Infallible> {
        Ok(Self)
    }
}

struct Worker<J>(PhantomData<J>);

impl<J: Job> Actor for Worker<J> {
    type Args = J;
    type Error = fmt::Error;

    async fn on_start(job: J, _: ActorRef<Self>) -> Result<Self, fmt::Error> {
        if job.fails() {
            return Err(fmt::Error);
        }
        STARTS.report();
        Ok(Self(PhantomData))
    }

    async fn on_stop(
        &mut self,
        _: WeakActorRef<Self>,
        _: ActorStopReason,
    ) -> Result<(), fmt::Error> {
        EXITS.report();
        Ok(())
    }
}

impl<const REGISTERED: bool> Tree<REGISTERED> {
    async fn launch<J: Job>(&self, name: Name, job: J) -> ActorRef<Worker<J>> {
        let child = Worker::supervise(&self.supervisor, job)
            .restart_policy(RestartPolicy::Transient)
            .restart_limit(u32::MAX, Duration::from_secs(1))
            .spawn_with_mailbox(mailbox::unbounded())
            .await;
        if REGISTERED {
            child.register(name).expect("the name is unique");
        }
        child
    }
}

impl<const REGISTERED: bool> Fleet for Tree<REGISTERED> {
    async fn start<J: Job>(children: &[(Name, J)]) -> Self {
        let fleet = Self {
            supervisor: Parent::spawn_with_mailbox((), mailbox::unbounded()),
            newest: None,
        };
        for &(name, job) in children {
            fleet.launch(name, job).await;
        }
        fleet
    }

    async fn stop(&mut self) {
        stop(&self.supervisor).await;
    }
}

async fn stop(actor: &ActorRef<impl Actor>) {
    actor.stop_gracefully().await.expect("the actor runs");
    actor.wait_for_shutdown().await;
}

impl Dynamic for Kameo {
    async fn attach(&mut self, name: Name) {
        self.newest = Some(self.launch(name, Idle).await);
    }

    async fn detach(&mut self, _: Name) {
        stop(&self.newest.take().expect("there is a child")).await;
    }
}

impl Lookup for KameoRegistered {
    async fn is_running(&self, name: Name) -> bool {
        matches!(ActorRef::<Worker<Idle>>::lookup(name), Ok(Some(child)) if child.is_alive())
    }
}
