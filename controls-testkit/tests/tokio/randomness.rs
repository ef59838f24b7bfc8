//! `select!` picks at random, which the search owns only under `--cfg tokio_unstable`.

use std::future::ready;

use controls_testkit::{FindingKind, Search, Sim};
use tokio::task::yield_now;

use crate::{SECOND, on_tokio};

async fn toss() -> bool {
    tokio::select! {
        heads = ready(true) => heads,
        tails = ready(false) => tails,
    }
}

fn three_heads_fail(sim: &Sim) {
    let tosses = sim.block_on(async { [toss().await, toss().await, toss().await] });
    assert_ne!(tosses, [true; 3], "three heads");
}

#[test]
fn correct_code_passes_on_either_kind_of_sim() {
    for search in [Search::new(), on_tokio()] {
        search.run(|sim| {
            for _ in 0..8 {
                sim.runtime().spawn(async {
                    while toss().await {
                        yield_now().await;
                    }
                });
            }
            sim.anywhere(SECOND, "nothing", || ());
        });
    }
}

#[cfg(not(tokio_unstable))]
#[test]
fn a_report_and_its_replay_say_how_often_the_failure_shows() {
    for search in [Search::new(), on_tokio()] {
        let finding = search.find(three_heads_fail).unwrap_err();
        let replay = search.replay(finding.replay().unwrap());
        let replayed = (0..10).map(|_| replay.find(three_heads_fail).unwrap_err());
        for finding in replayed.chain([finding]) {
            assert_eq!(finding.kind(), FindingKind::Panic);
            assert!(
                finding.to_string().contains("This schedule fails in "),
                "{finding}"
            );
        }
        assert!(replay.run(|sim| _ = sim.block_on(toss())).runs() > 100);
    }
}

#[cfg(tokio_unstable)]
#[test]
fn a_replay_is_exact() {
    let finding = on_tokio().find(three_heads_fail).unwrap_err();
    assert!(
        !finding.to_string().contains("This schedule fails in "),
        "{finding}"
    );
    let (replay, mut runs) = (on_tokio().replay(finding.replay().unwrap()), 0);
    for _ in 0..100 {
        let replayed = replay.find(|sim| {
            runs += 1;
            three_heads_fail(sim);
        });
        assert_eq!(replayed.unwrap_err().kind(), FindingKind::Panic);
    }
    assert_eq!(runs, 100);
}

#[cfg(tokio_unstable)]
#[test]
fn one_seed_gives_one_run_in_tasks_of_both_kinds() {
    let tosses = |seed| {
        let sim = Sim::on_tokio(seed);
        let both = (0..32).map(|_| {
            (
                sim.block_on(toss()),
                sim.block_on(tokio::spawn(toss())).unwrap(),
            )
        });
        both.collect::<Vec<_>>()
    };
    assert_eq!(tosses(1), tosses(1));
    assert_ne!(tosses(1), tosses(2));
}

#[test]
fn a_failure_that_needs_an_order_and_luck_shrinks_to_that_order() {
    let found = on_tokio().find(|sim| {
        let (ran, order) = async_channel::unbounded();
        for task in 0..6 {
            let ran = ran.clone();
            sim.runtime()
                .spawn(async move { ran.try_send(task).unwrap() });
        }
        sim.run_until_idle();
        assert!(order.try_recv() != Ok(5) || sim.block_on(toss()));
    });
    assert_eq!(found.unwrap_err().departures(), Some(1));
}
