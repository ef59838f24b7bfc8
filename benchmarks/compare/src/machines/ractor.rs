//! A ractor actor, reached with `cast` and `call`.

use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};

use super::workload::{Checksum, Mailbox};

struct Adder;

enum Message {
    Tell(u64),
    Ask(u64, RpcReplyPort<u64>),
}

impl Actor for Adder {
    type Msg = Message;
    type State = Checksum;
    type Arguments = ();

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        (): (),
    ) -> Result<Checksum, ActorProcessingErr> {
        Ok(Checksum::default())
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        checksum: &mut Checksum,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Tell(number) => _ = checksum.add(number),
            Message::Ask(number, reply) => reply.send(checksum.add(number))?,
        }
        Ok(())
    }
}

pub struct Running(ActorRef<Message>);

impl Mailbox for Running {
    async fn start() -> Self {
        let (actor, _task) = Actor::spawn(None, Adder, ())
            .await
            .expect("the actor starts");
        Self(actor)
    }

    async fn tell(&self, number: u64) {
        assert!(self.0.cast(Message::Tell(number)).is_ok());
    }

    async fn ask(&self, number: u64) -> u64 {
        ractor::call!(self.0, Message::Ask, number).expect("the actor replies")
    }
}
