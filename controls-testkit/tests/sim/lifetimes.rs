use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use controls_testkit::{Runtime, Sim};

use crate::SECOND;

fn spawn_holding(runtime: &Runtime, value: impl Send + 'static) {
    let sleep = runtime.sleep(SECOND);
    runtime.spawn(async move {
        let _value = value;
        sleep.await;
        pending().await
    });
}

struct SpawnsWhenDropped(Runtime, Arc<()>);

impl Drop for SpawnsWhenDropped {
    fn drop(&mut self) {
        spawn_holding(&self.0, self.1.clone());
    }
}

#[test]
fn dropping_the_sim_drops_every_task_and_every_later_one() {
    let (sim, token) = (Sim::new(0), Arc::new(()));
    let runtime = sim.runtime();
    spawn_holding(&runtime, SpawnsWhenDropped(sim.runtime(), token.clone()));
    sim.advance(Duration::ZERO);
    spawn_holding(&runtime, token.clone());
    assert_eq!(Arc::strong_count(&token), 3);
    drop(sim);
    spawn_holding(&runtime, token.clone());
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn block_on_returns_at_the_step_at_which_its_future_ends() {
    let sim = Sim::new(0);
    sim.block_on(async { (0..5_000).for_each(|_| sim.runtime().spawn(async {})) });
    assert_eq!(sim.live_tasks(), 5_000);
    sim.run_until_idle();
    assert_eq!(sim.live_tasks(), 0);
}

#[test]
fn a_task_that_yields_for_ever_does_not_hold_block_on() {
    let sim = Sim::new(0);
    let runtime = sim.runtime();
    sim.runtime().spawn(async move {
        loop {
            runtime.sleep(Duration::ZERO).await;
        }
    });
    sim.block_on(async {});
    assert_eq!(sim.live_tasks(), 1);
}
