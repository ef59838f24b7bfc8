//! A kameo actor, reached with `tell` and `ask`.

use kameo::actor::{Actor, ActorRef, Spawn};
use kameo::error::Infallible;
use kameo::mailbox;
use kameo::message::{Context, Message};

use super::workload::{Checksum, Mailbox};

struct Adder(Checksum);
struct Tell(u64);
struct Ask(u64);

impl Actor for Adder {
    type Args = ();
    type Error = Infallible;

    async fn on_start((): (), _: ActorRef<Self>) -> Result<Self, Infallible> {
        Ok(Self(Checksum::default()))
    }
}

impl Message<Tell> for Adder {
    type Reply = ();

    async fn handle(&mut self, Tell(number): Tell, _: &mut Context<Self, ()>) {
        self.0.add(number);
    }
}

impl Message<Ask> for Adder {
    type Reply = u64;

    async fn handle(&mut self, Ask(number): Ask, _: &mut Context<Self, u64>) -> u64 {
        self.0.add(number)
    }
}

pub struct Running<const BOUNDED: bool>(ActorRef<Adder>);

impl<const BOUNDED: bool> Mailbox for Running<BOUNDED> {
    async fn start() -> Self {
        Self(if BOUNDED {
            Adder::spawn(())
        } else {
            Adder::spawn_with_mailbox((), mailbox::unbounded())
        })
    }

    // Awaiting a request boxes its future; `send` does not.
    async fn tell(&self, number: u64) {
        assert!(self.0.tell(Tell(number)).send().await.is_ok());
    }

    async fn ask(&self, number: u64) -> u64 {
        self.0
            .ask(Ask(number))
            .send()
            .await
            .expect("the actor replies")
    }
}
