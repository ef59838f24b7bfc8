use std::collections::BTreeSet;
use std::future::pending;
use std::time::Duration;

use controls_testkit::{Sim, Task};
use futures::StreamExt;
use futures::channel::{mpsc, oneshot};

use crate::{SECOND, panic_message};

fn finishing_order(seed: u64, tasks: u32) -> Vec<u32> {
    let sim = Sim::new(seed);
    let (sender, receiver) = mpsc::unbounded();
    for number in 0..tasks {
        let (sender, sleep) = (sender.clone(), sim.runtime().sleep(SECOND));
        sim.runtime().spawn(async move {
            sleep.await;
            sender.unbounded_send(number).unwrap();
        });
    }
    drop(sender);
    sim.block_on(receiver.collect())
}

#[test]
fn one_seed_gives_one_run() {
    assert_eq!(finishing_order(3, 10_000), finishing_order(3, 10_000));
}

#[test]
fn seeds_reach_every_order_of_three_tasks() {
    let orders: BTreeSet<_> = (0..100).map(|seed| finishing_order(seed, 3)).collect();
    assert_eq!(orders.len(), 6);
}

#[test]
fn a_deadlock_names_the_seed_and_the_waiting_tasks() {
    let sim = Sim::new(41);
    sim.runtime().spawn_task(Task::new("the mailer", pending()));
    let message = panic_message(|| sim.block_on(sim.runtime().sleep(Duration::MAX)));
    for part in ["deadlock", "seed 41", "the mailer"] {
        assert!(message.contains(part), "{message}");
    }
    assert_eq!((sim.elapsed(), sim.live_tasks()), (Duration::ZERO, 1));
}

#[test]
fn a_deadlock_of_many_tasks_counts_those_it_does_not_name() {
    let sim = Sim::new(0);
    (0..100).for_each(|_| sim.runtime().spawn(pending()));
    assert!(panic_message(|| sim.block_on(pending())).ends_with("and 68 more"));
}

#[test]
fn a_tasks_panic_reaches_the_test_and_leaves_the_sim_usable() {
    let sim = Sim::new(0);
    sim.runtime().spawn(async { panic!("boom") });
    assert_eq!(panic_message(|| sim.block_on(pending())), "boom");
    assert_eq!(sim.block_on(async { sim.live_tasks() }), 0);
}

#[test]
fn wakes_from_another_thread_are_not_lost() {
    let sim = Sim::new(0);
    let mut senders = Vec::new();
    for _ in 0..1_000 {
        let (sender, receiver) = oneshot::channel();
        senders.push(sender);
        sim.runtime().spawn(async { receiver.await.unwrap() });
    }
    let waking = std::thread::spawn(|| senders.into_iter().try_for_each(|s| s.send(())));
    while !waking.is_finished() {
        sim.advance(Duration::ZERO);
    }
    waking.join().unwrap().unwrap();
    sim.advance(Duration::ZERO);
    assert_eq!(sim.live_tasks(), 0);
}
