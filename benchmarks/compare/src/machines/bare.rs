//! A channel and a loop, with no supervision.

use tokio::sync::{mpsc, oneshot};

use super::workload::{Checksum, Command, Mailbox};

pub struct Running(mpsc::Sender<Command>);

impl Mailbox for Running {
    async fn start() -> Self {
        let (sender, mut receiver) = mpsc::channel::<Command>(64);
        tokio::spawn(async move {
            let mut checksum = Checksum::default();
            while let Some(command) = receiver.recv().await {
                command.apply(&mut checksum);
            }
        });
        Self(sender)
    }

    async fn tell(&self, number: u64) {
        assert!(self.0.send(Command::Tell(number)).await.is_ok());
    }

    async fn ask(&self, number: u64) -> u64 {
        let (reply, answer) = oneshot::channel();
        assert!(self.0.send(Command::Ask(number, reply)).await.is_ok());
        answer.await.expect("the loop replies")
    }
}
