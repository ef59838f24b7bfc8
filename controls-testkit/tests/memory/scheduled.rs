//! The heap of children that wait for a turn. It includes the simulation's record of each task.

use std::time::Duration;

use controls_core::{Child, Schedule, Supervisor};
use controls_testkit::Sim;
use stats_alloc::Region;

use crate::{ALLOCATOR, held};

/// The manual's figure is for 100,000, which take too long for every run of the tests.
fn children() -> usize {
    std::env::var("SCHEDULED_CHILDREN").map_or(10_000, |count| count.parse().unwrap())
}

/// The bytes that a child holds after `time`.
fn bytes_each(children: usize, time: Duration, child: impl Fn(String, usize) -> Child) -> usize {
    let sim = Sim::new(0);
    let jobs = Supervisor::new(sim.runtime());
    jobs.start().unwrap();
    let heap = Region::new(ALLOCATOR);
    for n in 0..children {
        jobs.attach(child(format!("child-{n}"), n)).unwrap();
    }
    sim.advance(time);
    held(&heap) / children
}

pub(crate) fn a_scheduled_child_is_small() {
    let cron = |expression: &str| Schedule::cron(expression, "Europe/Berlin").unwrap();
    let (nightly, day) = (cron("30 2 * * *"), Duration::from_secs(86_400));
    let shared = bytes_each(children(), day, |name, _| {
        Child::scheduled(name, nightly.clone(), |_| async { Ok(()) })
    });
    let distinct = bytes_each(children() / 10, day, |name, n| {
        Child::scheduled(
            name,
            cron(&format!("{} {} * * *", n % 60, n / 60 % 24)),
            |_| async { Ok(()) },
        )
    });
    println!("a scheduled child holds {shared} bytes, or {distinct} with a schedule of its own");
    assert!(shared <= 1_050 && distinct <= 2_100);
}
