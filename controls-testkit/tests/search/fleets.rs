//! Fleets, with a call or the stop coming at every step.

use std::collections::BTreeMap;
use std::time::Duration;

use controls_testkit::{Child, Context, Error, RestartPolicy, RunResult, Search, Sim, Supervisor};

use crate::{SECOND, Shared};

/// Long enough for a child to wind down, and too short.
const BUDGETS: [Duration; 2] = [Duration::from_secs(5), Duration::from_millis(500)];

type Wish = (&'static str, u64);

/// Who runs, as the children themselves tell it.
#[derive(Clone, Default)]
struct Floor {
    present: Shared<BTreeMap<&'static str, u64>>,
    arrivals: Shared<Vec<Wish>>,
    /// Noted and not asserted, because a supervisor catches its children's panics.
    overlaps: Shared<Vec<Wish>>,
}

struct Presence(Floor, &'static str);

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.present.with(|present| present.remove(self.1));
    }
}

impl Floor {
    fn enter(&self, wish @ (name, revision): Wish) -> Presence {
        self.arrivals.with(|arrivals| arrivals.push(wish));
        if self
            .present
            .with(|present| present.insert(name, revision))
            .is_some()
        {
            self.overlaps.with(|overlaps| overlaps.push(wish));
        }
        Presence(self.clone(), name)
    }

    fn child(&self, wish @ (name, revision): Wish) -> Child {
        let floor = self.clone();
        let run = move |cx| wind_down(cx, floor.enter(wish));
        Child::new(name, run).revision(revision)
    }

    fn children(&self, wishes: &[Wish]) -> Vec<Child> {
        wishes.iter().map(|wish| self.child(*wish)).collect()
    }

    #[track_caller]
    fn assert_holds(&self, wishes: &[Wish]) {
        assert_eq!(self.overlaps.get(), [], "namesakes overlapped");
        assert_eq!(Vec::from_iter(self.present.get()), wishes);
    }

    /// Stops the fleet, after which nothing runs and nothing begins.
    #[track_caller]
    fn close(&self, sim: &Sim, fleet: &Supervisor) {
        let report = sim.block_on(fleet.stop(SECOND * 5));
        self.assert_holds(&[]);
        let arrivals = self.arrivals.get();
        sim.advance(SECOND * 60);
        assert_eq!(self.arrivals.get(), arrivals, "a run began after {report}");
    }
}

async fn wind_down(cx: Context, _presence: Presence) -> RunResult {
    cx.cancelled().await;
    cx.sleep(SECOND).await;
    Ok(())
}

fn search(scenario: impl FnMut(&Sim)) {
    Search::new().seeds(48).run(scenario);
}

fn started(fleet: Supervisor, children: impl IntoIterator<Item = Child>) -> Supervisor {
    children
        .into_iter()
        .for_each(|child| fleet.attach(child).unwrap());
    fleet.start().unwrap();
    fleet
}

fn fleet_of(sim: &Sim, wishes: &[Wish]) -> (Floor, Supervisor) {
    let floor = Floor::default();
    let fleet = started(Supervisor::new(sim.runtime()), floor.children(wishes));
    (floor, fleet)
}

#[test]
fn the_last_replacement_runs_wherever_it_comes() {
    for budget in BUDGETS {
        search(|sim| {
            let (floor, fleet) = fleet_of(sim, &[("a", 0)]);
            let replace = |revision| fleet.replace(floor.child(("a", revision)), budget);
            let first = sim.anywhere(SECOND, "first", || replace(1));
            drop(sim.anywhere(SECOND * 2, "second", || replace(2)));
            let last = replace(3);
            for result in [sim.block_on(last), sim.block_on(first)] {
                let aborted = matches!(result, Err(Error::DetachTimeout { .. }));
                assert!(result.is_ok() || aborted && budget < SECOND, "{result:?}");
            }
            sim.run_until_idle();
            floor.assert_holds(&[("a", 3)]);
            assert!(!floor.arrivals.get().contains(&("a", 2)));
            floor.close(sim, &fleet);
        });
    }
}

#[test]
fn a_detach_by_name_leaves_no_replacement_wherever_it_comes() {
    search(|sim| {
        let (floor, fleet) = fleet_of(sim, &[("a", 0)]);
        sim.run_until_idle();
        let replace = fleet.replace(floor.child(("a", 1)), SECOND * 5);
        let detach = sim.anywhere(SECOND * 2, "detach", || fleet.detach("a", SECOND * 5));
        sim.block_on(detach).unwrap();
        sim.block_on(replace).unwrap();
        sim.advance(SECOND * 10);
        floor.assert_holds(&[]);
        assert!(fleet.child("a").is_none());
        floor.close(sim, &fleet);
    });
}

const FIRST: [Wish; 4] = [("back", 0), ("changed", 0), ("gone", 0), ("kept", 0)];
const MIDDLE: [Wish; 3] = [("brief", 0), ("changed", 1), ("kept", 0)];
const LAST: [Wish; 3] = [("back", 0), ("changed", 0), ("kept", 0)];

#[test]
fn overlapping_reconciles_settle_on_the_last_set() {
    for budget in BUDGETS {
        search(|sim| {
            let (floor, fleet) = fleet_of(sim, &FIRST);
            let reconcile = |set: &[Wish]| fleet.reconcile(floor.children(set), budget);
            let middle = sim.anywhere(SECOND, "middle", || reconcile(&MIDDLE));
            let last = sim.anywhere(SECOND * 2, "last", || reconcile(&LAST));
            let last = sim.block_on(last).unwrap();
            sim.run_until_idle();
            floor.assert_holds(&LAST);
            assert_eq!(last.added, ["back"]);
            assert_eq!(last.removed, ["brief"]);
            assert_eq!(last.replaced, ["changed"]);
            assert_eq!(last.unchanged, ["kept"]);
            let middle = sim.block_on(middle).unwrap();
            assert!(budget < SECOND || middle.is_clean() && last.is_clean());
            let arrivals = floor.arrivals.get();
            assert_eq!(arrivals.iter().filter(|wish| wish.0 == "kept").count(), 1);
            floor.close(sim, &fleet);
        });
    }
}

#[test]
fn a_stop_anywhere_in_a_reconcile_resolves_it_and_leaves_nothing() {
    for budget in BUDGETS {
        search(|sim| {
            let floor = Floor::default();
            let limited = Supervisor::builder(sim.runtime()).start_limit(2, SECOND);
            let fleet = started(limited.build(), floor.children(&FIRST));
            sim.advance(SECOND / 2);
            let reconcile = fleet.reconcile(floor.children(&MIDDLE), SECOND * 5);
            let stop = sim.anywhere(SECOND * 3, "stop", || fleet.stop(budget));
            sim.block_on(stop);
            floor.assert_holds(&[]);
            assert_eq!(sim.block_on(reconcile).unwrap().removed.len(), 2);
            let late = fleet.reconcile(floor.children(&LAST), budget);
            assert!(matches!(sim.block_on(late), Err(Error::Stopped)));
            floor.close(sim, &fleet);
        });
    }
}

/// Replaces a child anywhere, and then stops the fleet anywhere.
fn replace_and_stop_anywhere(child: impl Fn(Floor, Wish) -> Child) {
    for budget in BUDGETS {
        search(|sim| {
            let floor = Floor::default();
            let fleet = started(
                Supervisor::new(sim.runtime()),
                [child(floor.clone(), ("a", 0))],
            );
            let new = child(floor.clone(), ("a", 1));
            let replace = sim.anywhere(SECOND * 3, "replace", || fleet.replace(new, budget));
            let stop = sim.anywhere(SECOND * 2, "stop", || fleet.stop(budget));
            let replaced = sim.block_on(replace);
            assert!(replaced.is_ok() || budget < SECOND, "{replaced:?}");
            assert_ne!(floor.present.get().get("a"), Some(&0));
            sim.block_on(stop);
            floor.assert_holds(&[]);
            assert!(floor.arrivals.get().is_sorted());
            floor.close(sim, &fleet);
        });
    }
}

#[test]
fn jobs_that_outlast_their_period_overlap_neither_each_other_nor_a_replacement() {
    replace_and_stop_anywhere(|floor, wish| {
        Child::every(wish.0, SECOND, move |cx| {
            let presence = floor.enter(wish);
            async move {
                cx.sleep(SECOND * 3 / 2).await;
                drop(presence);
                Ok(())
            }
        })
    });
}

#[test]
fn a_subtask_is_gone_before_a_restart_a_replacement_or_the_end_of_a_stop() {
    replace_and_stop_anywhere(|floor, wish| {
        let run = move |cx: Context| {
            let presence = floor.enter(wish);
            async move {
                drop(cx.spawn(async move {
                    let _presence = presence;
                    std::future::pending::<()>().await;
                }));
                cx.spawn(cx.sleep(SECOND)).await;
                Err("lost the connection".into())
            }
        };
        let at_once = RestartPolicy::on_failure().backoff(Duration::ZERO, Duration::ZERO);
        Child::new(wish.0, run).restart(at_once)
    });
}

const PEERS: [Wish; 5] = [("a", 0), ("b", 0), ("c", 0), ("d", 0), ("e", 0)];

/// Two may start in a second. Each fails its first run, and then backs off for an hour.
fn fleet_in_an_outage(sim: &Sim, starts: &Shared<Vec<Duration>>) -> (Floor, Supervisor) {
    let (floor, origin) = (Floor::default(), sim.runtime().now());
    let child = |wish: Wish| {
        let (floor, starts) = (floor.clone(), starts.clone());
        let run = move |cx: Context| {
            starts.with(|starts| starts.push(cx.runtime().now() - origin));
            let first = !floor.arrivals.get().contains(&wish);
            let presence = floor.enter(wish);
            async move {
                match first {
                    true => Err("the upstream is down".into()),
                    false => wind_down(cx, presence).await,
                }
            }
        };
        let hour = SECOND * 3600;
        Child::new(wish.0, run).restart(RestartPolicy::on_failure().backoff(hour, hour))
    };
    let limited = Supervisor::builder(sim.runtime()).start_limit(2, SECOND);
    let fleet = started(limited.build(), PEERS.map(child));
    (floor, fleet)
}

#[track_caller]
fn assert_two_a_second(starts: &[Duration]) {
    let spread = starts.windows(3).all(|three| three[2] - three[0] >= SECOND);
    assert!(spread, "{starts:?}");
}

#[test]
fn ending_all_backoffs_anywhere_keeps_the_limit_and_the_line() {
    search(|sim| {
        let starts = Shared::default();
        let (floor, fleet) = fleet_in_an_outage(sim, &starts);
        sim.anywhere(SECOND * 3, "retry", || fleet.retry_all_now());
        sim.advance(SECOND * 3);
        fleet.retry_all_now();
        sim.advance(SECOND * 3);
        floor.assert_holds(&PEERS);
        assert_two_a_second(&starts.get());
        // The first runs were in line before any restart.
        let mut arrivals = floor.arrivals.get();
        assert_eq!(arrivals.len(), 10);
        arrivals[..4].sort_unstable();
        arrivals[4..6].sort_unstable_by_key(|wish| wish.0 != "e");
        assert_eq!(arrivals[..5], PEERS);
        floor.close(sim, &fleet);
    });
}

#[test]
fn a_stop_anywhere_ends_every_wait_for_a_turn_at_once() {
    search(|sim| {
        let starts = Shared::default();
        let (floor, fleet) = fleet_in_an_outage(sim, &starts);
        sim.advance(SECOND * 3 / 2);
        fleet.retry_all_now();
        let stop = sim.anywhere(SECOND * 4, "stop", || fleet.stop(SECOND * 60));
        let (asked, begun) = (sim.elapsed(), starts.get());
        assert!(sim.block_on(stop).is_clean());
        assert!(sim.elapsed() - asked <= SECOND);
        floor.close(sim, &fleet);
        assert_eq!(starts.get(), begun);
        assert_two_a_second(&begun);
    });
}
