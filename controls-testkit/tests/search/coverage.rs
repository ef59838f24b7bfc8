use std::collections::BTreeSet;

use controls_testkit::{Search, Sim, search};

use crate::{SECOND, Shared, running_order};

#[test]
fn an_exhaustive_search_tries_each_order_and_says_that_it_is_complete() {
    let mut orders = BTreeSet::new();
    let search = Search::new().exhaustive(usize::MAX);
    let coverage = search.run(|sim| _ = orders.insert(running_order(sim, 5)));
    assert_eq!((orders.len(), coverage.runs()), (120, 120));
    assert!(coverage.is_complete());
}

#[test]
fn a_search_that_left_schedules_out_says_so() {
    let scenario = |sim: &Sim| _ = running_order(sim, 5);
    let bounded = Search::new().exhaustive(1).run(scenario);
    assert_eq!(bounded.runs(), 1 + 4 + 3 + 2 + 1);
    assert!(!bounded.is_complete() && !bounded.was_cut_short());
    let cut = Search::new()
        .exhaustive(9)
        .max_runs(1)
        .run(|sim| _ = running_order(sim, 9));
    assert!(!cut.is_complete() && cut.was_cut_short());
    assert!(!search(scenario).is_complete());
}

#[test]
fn seeds_vary_the_order_of_timers_that_are_due_together() {
    let mut orders = BTreeSet::new();
    search(|sim| {
        let order = Shared::<Vec<u32>>::default();
        for number in 0..3 {
            let (order, sleep) = (order.clone(), sim.runtime().sleep(SECOND));
            sim.runtime().spawn(async move {
                sleep.await;
                order.with(|order| order.push(number));
            });
            sim.run_until_idle();
        }
        sim.advance(SECOND);
        orders.insert(order.get());
    });
    assert_eq!(orders.len(), 6);
}

fn count_seconds(sim: &Sim) -> Shared<u64> {
    let (count, runtime) = (Shared::default(), sim.runtime());
    let counter = count.clone();
    sim.runtime().spawn(async move {
        loop {
            runtime.sleep(SECOND).await;
            counter.with(|count| *count += 1);
        }
    });
    count
}

#[test]
fn an_injection_comes_before_and_after_each_poll_and_at_the_end_of_its_window() {
    for search in [Search::new().seeds(0), Search::new().exhaustive(0)] {
        let mut seen = BTreeSet::new();
        search.allow_leftovers().run(|sim| {
            let count = count_seconds(sim);
            let look = || (sim.elapsed().as_millis(), count.get());
            seen.insert(sim.anywhere(SECOND * 5 / 2, "look", look));
        });
        let expected = [
            (0, 0),
            (1000, 0),
            (1000, 1),
            (2000, 1),
            (2000, 2),
            (2500, 2),
        ];
        assert_eq!(Vec::from_iter(seen), expected);
    }
}

#[test]
fn an_exhaustive_search_combines_the_steps_of_two_injections() {
    let mut seen = BTreeSet::new();
    Search::new().exhaustive(0).allow_leftovers().run(|sim| {
        let count = count_seconds(sim);
        let first = sim.anywhere(SECOND, "first", || count.get());
        let second = sim.anywhere(SECOND, "second", || count.get());
        seen.insert((first, second));
    });
    assert_eq!(
        Vec::from_iter(seen),
        [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2)]
    );
}

#[test]
fn a_task_that_spins_until_another_has_run_is_no_livelock() {
    let coverage = Search::new().livelock_polls(5_000).run(|sim| {
        let (flag, runtime) = (Shared::<bool>::default(), sim.runtime());
        let setter = flag.clone();
        runtime.spawn(async move { setter.with(|flag| *flag = true) });
        sim.block_on(async {
            while !flag.get() {
                futures_lite::future::yield_now().await;
            }
        });
    });
    assert!(coverage.runs() > 256);
}
