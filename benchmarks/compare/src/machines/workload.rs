//! The work that every entrant does, and the proof that it did.

use std::time::Instant;

use tokio::sync::oneshot;

/// A fold that changes when a number is lost, repeated or out of order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checksum(u64);

impl Checksum {
    pub fn add(&mut self, number: u64) -> u64 {
        self.0 = self.0.wrapping_mul(31).wrapping_add(number);
        self.0
    }
}

/// The message of an entrant that has no way of its own to reply.
pub enum Command {
    Tell(u64),
    Ask(u64, oneshot::Sender<u64>),
}

impl Command {
    pub fn apply(self, checksum: &mut Checksum) {
        match self {
            Self::Tell(number) => _ = checksum.add(number),
            Self::Ask(number, reply) => reply.send(checksum.add(number)).expect("the asker waits"),
        }
    }
}

/// A running machine that holds a [`Checksum`].
pub trait Mailbox: Send + Sync + Sized + 'static {
    fn start() -> impl Future<Output = Self> + Send;
    /// Queues a number to be added.
    fn tell(&self, number: u64) -> impl Future<Output = ()> + Send;
    /// Adds a number and returns the checksum.
    fn ask(&self, number: u64) -> impl Future<Output = u64> + Send;
}

pub trait Workload: 'static {
    /// Shared evenly among the machines.
    const OPERATIONS: u64;

    /// Sends `count` numbers to a machine and checks the outcome.
    fn drive(machine: &impl Mailbox, count: u64) -> impl Future<Output = ()> + Send;
}

pub struct Commands;

impl Workload for Commands {
    const OPERATIONS: u64 = 2_000_000;

    async fn drive(machine: &impl Mailbox, count: u64) {
        let mut expected = Checksum::default();
        for number in 1..count {
            machine.tell(number).await;
            expected.add(number);
        }
        assert_eq!(machine.ask(count).await, expected.add(count));
    }
}

pub struct RoundTrip;

impl Workload for RoundTrip {
    const OPERATIONS: u64 = 300_000;

    async fn drive(machine: &impl Mailbox, count: u64) {
        let mut expected = Checksum::default();
        for number in 1..=count {
            assert_eq!(machine.ask(number).await, expected.add(number));
        }
    }
}

/// Returns the nanoseconds that an operation takes, across `size` machines.
pub async fn measure<W: Workload, M: Mailbox>(size: usize) -> f64 {
    let mut machines = Vec::with_capacity(size);
    for _ in 0..size {
        let machine = M::start().await;
        // A reply shows that it runs, so none of its start is timed.
        assert_eq!(machine.ask(0).await, 0);
        machines.push(machine);
    }
    let each = W::OPERATIONS.div_ceil(size as u64);
    let send = |machine| {
        tokio::spawn(async move {
            W::drive(&machine, each).await;
            machine
        })
    };

    let started = Instant::now();
    let senders: Vec<_> = machines.drain(..).map(send).collect();
    for sender in senders {
        // Kept, so that none of its stop is timed.
        machines.push(sender.await.expect("the machine did all its work"));
    }
    started.elapsed().as_nanos() as f64 / (each as f64 * size as f64)
}
