//! Each scenario has a bug that the ordinary run hides, and a mended form.

use std::future::pending;

use controls_testkit::{
    Child, Controller, Fault, FindingKind, RestartPolicy, Search, Service, Sim, Supervisor, Task,
};
use futures::channel::oneshot;
use futures::lock::Mutex;
use futures_lite::future::yield_now;

use crate::{SECOND, Shared};

#[track_caller]
fn assert_found(scenario: fn(&Sim, bool), kind: FindingKind, departures: usize, says: &str) {
    let search = Search::new().livelock_polls(2_000).time_limit(100 * SECOND);
    let finding = search.find(|sim| scenario(sim, false)).unwrap_err();
    assert_eq!(
        (finding.kind(), finding.departures()),
        (kind, Some(departures)),
        "{finding}"
    );
    assert!(finding.message().contains(says), "{finding}");

    let replay = search.clone().replay(finding.replay().unwrap());
    let again = replay.find(|sim| scenario(sim, false)).unwrap_err();
    assert_eq!((again.kind(), again.message()), (kind, finding.message()));
    assert_eq!(again.replay(), finding.replay());

    assert!(!search.run(|sim| scenario(sim, true)).was_cut_short());
}

fn supervise(sim: &Sim, child: Child) -> Supervisor {
    let supervisor = Supervisor::new(sim.runtime());
    supervisor.attach(child).unwrap();
    supervisor.start().unwrap();
    supervisor
}

#[test]
fn a_service_that_starts_before_what_it_needs() {
    let scenario = |sim: &Sim, is_mended| {
        let (app, loaded) = (Controller::new(sim.runtime()), Shared::<bool>::default());
        let loader = loaded.clone();
        let config = Service::setup("config", move |_| {
            loader.with(|loaded| *loaded = true);
            async { Ok(()) }
        });
        let api = Service::once("api", move |cx| async move {
            loaded.get().then_some(()).ok_or("no config")?;
            cx.cancelled().await;
            Ok(())
        });
        app.register(config).unwrap();
        app.register(if is_mended {
            api.depends_on("config")
        } else {
            api
        })
        .unwrap();
        app.start().unwrap();
        sim.advance(SECOND);
        app.stop();
        let outcome = sim.block_on(app.wait());
        assert!(outcome.is_clean(), "{outcome}");
    };
    assert_found(scenario, FindingKind::Panic, 1, "no config");
}

#[test]
fn a_job_that_is_lost_when_its_worker_is_detached() {
    let scenario = |sim: &Sim, is_mended: bool| {
        let jobs = Shared::<(u32, u32)>::default();
        let counts = jobs.clone();
        let worker = Child::once("worker", move |cx| async move {
            while cx.until_cancelled(cx.sleep(SECOND)).await.is_some() {
                counts.with(|(taken, _)| *taken += 1);
                yield_now().await;
                if is_mended || !cx.is_cancelled() {
                    counts.with(|(_, done)| *done += 1);
                }
            }
            Ok(())
        });
        let workers = supervise(sim, worker);
        let detach = sim.anywhere(3 * SECOND, "detach", || workers.detach("worker", SECOND));
        sim.block_on(detach).unwrap();
        let (taken, done) = jobs.get();
        assert_eq!(taken, done, "a job was lost");
    };
    assert_found(scenario, FindingKind::Panic, 0, "a job was lost");
}

#[test]
fn a_lease_that_a_failed_run_never_gives_back() {
    let scenario = |sim: &Sim, is_mended: bool| {
        let (fault, lease) = (Fault::new(), Shared::<Option<u32>>::default());
        let (cut, held) = (fault.clone(), lease.clone());
        let sync = Child::new("sync", move |cx| {
            let (lease, leftover) = (held.clone(), held.clone());
            let run = cut.around(async move {
                lease.with(|holder| _ = holder.get_or_insert(cx.attempt()));
                cx.sleep(SECOND).await;
                lease.with(|holder| holder.take_if(|run| *run == cx.attempt()));
                cx.cancelled().await;
                Ok(())
            });
            async move {
                run.await
                    .inspect_err(|_| _ = leftover.with(|holder| holder.take_if(|_| is_mended)))
            }
        });
        let _owner = supervise(sim, sync.restart(RestartPolicy::on_failure()));
        sim.anywhere(2 * SECOND, "sync fails", || fault.fail("connection reset"));
        sim.advance(60 * SECOND);
        assert_eq!(lease.get(), None, "the lease is still held");
    };
    assert_found(scenario, FindingKind::Panic, 0, "still held");
}

#[test]
fn two_locks_taken_in_opposite_orders() {
    let scenario = |sim: &Sim, is_mended| {
        let locks = std::sync::Arc::new([Mutex::new(()), Mutex::new(())]);
        let transfer = |name, delay, first: usize| {
            let (locks, (done, ended)) = (locks.clone(), oneshot::channel());
            sim.runtime().spawn_task(Task::new(name, async move {
                for _ in 0..delay {
                    yield_now().await;
                }
                let _first = locks[first].lock().await;
                yield_now().await;
                let _second = locks[1 - first].lock().await;
                done.send(()).unwrap();
            }));
            ended
        };
        let both = [
            transfer("pay", 0, 0),
            transfer("refund", 1, usize::from(is_mended) ^ 1),
        ];
        sim.block_on(futures::future::join_all(both));
    };
    assert_found(scenario, FindingKind::Deadlock, 1, "refund");
}

/// Two tasks race to set the value, and in plain order 1 comes first.
fn first_writer(sim: &Sim) -> u32 {
    let value = Shared::<Option<u32>>::default();
    for number in [1, 2] {
        let value = value.clone();
        sim.runtime()
            .spawn(async move { value.with(|value| _ = value.get_or_insert(number)) });
    }
    sim.run_until_idle();
    value.get().unwrap()
}

#[test]
fn a_spin_on_a_value_that_never_comes() {
    let scenario = |sim: &Sim, is_mended: bool| {
        let leader = first_writer(sim);
        let follower = Child::once("follower", move |_| async move {
            if !is_mended && leader != 1 {
                loop {
                    yield_now().await;
                }
            }
            Ok(())
        });
        let _owner = supervise(sim, follower);
        sim.advance(SECOND);
    };
    assert_found(scenario, FindingKind::Livelock, 1, "child \"follower\"");
}

#[test]
fn a_retry_that_goes_on_for_ever() {
    let scenario = |sim: &Sim, is_mended: bool| {
        let leader = first_writer(sim);
        sim.block_on(async {
            for _ in (0..).take_while(|tries| leader != 1 && (!is_mended || *tries < 3)) {
                sim.runtime().sleep(SECOND).await;
            }
        });
    };
    assert_found(scenario, FindingKind::TimeLimit, 1, "100s");
}

#[test]
fn a_helper_task_that_outlives_a_stop_during_the_start() {
    let scenario = |sim: &Sim, is_mended: bool| {
        let db = Service::once("db", move |cx| async move {
            let (stop, stopped) = oneshot::channel();
            cx.runtime()
                .spawn_task(Task::new("the keep-alive", async move {
                    if stopped.await.is_err() && !is_mended {
                        pending::<()>().await;
                    }
                }));
            if cx.until_cancelled(cx.sleep(SECOND)).await.is_some() {
                cx.cancelled().await;
                stop.send(()).unwrap();
            }
            Ok(())
        });
        let app = Controller::new(sim.runtime());
        app.register(db).unwrap();
        app.start().unwrap();
        assert!(sim.stop_anywhere(2 * SECOND, &app).is_clean());
    };
    assert_found(scenario, FindingKind::LeftAlive, 0, "the keep-alive");
}
