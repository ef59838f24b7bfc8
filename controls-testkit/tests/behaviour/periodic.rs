//! Units that run a job on a period.

use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::BoxFuture;

use crate::support::*;

/// The nth job does the nth act, whichever run it belongs to. The last act repeats.
fn jobs(w: &World, acts: &[Act]) -> impl FnMut(Context) -> BoxFuture<'static, RunResult> + use<> {
    let (w, acts, mut next) = (w.clone(), acts.to_vec(), 0);
    move |cx| {
        next = acts.len().min(next + 1);
        w.script(&[acts[next - 1]])(cx)
    }
}

fn each_second(w: &World, acts: &[Act]) -> Child {
    Child::every("a", ms(1000), jobs(w, acts))
}

#[test]
fn jobs_keep_to_the_beat_never_overlap_and_skip_missed_turns() {
    simulate(async |w| {
        let acts = [Finish(0), Finish(300), Finish(2500), Finish(10)];
        let sup = w.supervise([each_second(w, &acts)]).await;
        w.pass(6500).await;
        assert_eq!(w.times("a start"), [0, 1000, 2000, 5000, 6000]);
        assert_eq!(w.times("a end"), [0, 1300, 4500, 5010, 6010]);
        let a = status(&sup, "a");
        assert_eq!((a.state, a.restarts), (ChildState::Running, 0));
    });
}

#[test]
fn a_cancel_ends_the_wait_at_once_and_the_hook_runs_once() {
    for budget in [AMPLE, Duration::ZERO] {
        simulate(async |w| {
            let child = each_second(w, &[Finish(0)]).on_stop(w.hook(Finish(0)));
            let sup = w.supervise([child]).await;
            w.pass(1500).await;
            assert!(sup.stop(budget).await.is_clean());
            let got = (w.now(), w.count("a start"), w.count("a hook"));
            assert_eq!(got, (1500, 2, 1));
        });
    }
}

#[test]
fn a_job_under_way_has_the_stop_budget_and_none_follows_it() {
    for (act, end, unclean) in [
        (Finish(3000), 3000, vec![]),
        (FailOnCancel, 0, vec![("a", StopKind::Clean)]),
        (Hang, 5000, vec![("a", StopKind::Aborted)]),
    ] {
        simulate(async |w| {
            let sup = w.supervise([each_second(w, &[act])]).await;
            let report = sup.stop(ms(5000)).await;
            assert_eq!(kinds(report.unclean()), unclean, "{act:?}");
            assert_eq!((w.now(), w.count("a start")), (end, 1), "{act:?}");
            assert!(logged(&["job failed"]).is_empty());
        });
    }
}

#[test]
fn not_even_the_first_job_starts_after_a_cancel() {
    simulate(async |w| {
        let sup = w.supervise([]).await;
        sup.attach(each_second(w, &[Finish(0)])).unwrap();
        assert!(sup.stop(AMPLE).await.is_clean());
        assert_eq!(w.count("a start"), 0);
    });
}

#[test]
fn a_zero_period_is_refused() {
    simulate(async |w| {
        let child = Child::every("a", Duration::ZERO, jobs(w, &[Serve]));
        let service = Service::every("a", Duration::ZERO, jobs(w, &[Serve]));
        for error in [
            w.supervisor().attach(child).unwrap_err(),
            w.controller([]).register(service).unwrap_err(),
        ] {
            assert_says(&error, "\"a\"");
            assert_says(&error, "period of `every` must be more than zero");
        }
    });
}

#[test]
fn an_endless_period_runs_one_job_and_waits() {
    simulate(async |w| {
        w.pass(10).await;
        let child = Child::every("a", Duration::MAX, jobs(w, &[Finish(5)]));
        let sup = w.supervise([child]).await;
        w.pass(3_600_000).await;
        assert_eq!(w.times("a start"), [10]);
        assert_eq!(status(&sup, "a").state, ChildState::Running);
        assert!(sup.stop(AMPLE).await.is_clean());
    });
}

#[test]
fn with_no_policy_an_error_is_logged_and_kept_and_the_next_turn_comes() {
    simulate(async |w| {
        let (sup, seen) = (w.supervisor(), w.clone());
        sup.monitor().observe(move |event| {
            if let EventKind::JobFailed { error } = &event.kind {
                seen.note(format!("event {error}"));
            }
        });
        let child = each_second(w, &[Fail(0), Fail(10), Finish(0)]);
        let sup = w.launch(sup, [child]).await;
        w.pass(3500).await;
        assert_eq!(w.times("a start"), [0, 1000, 2000, 3000]);
        assert_eq!(w.times("event boom"), [0, 1010]);
        assert_eq!(logged(&["WARN", "job failed", "unit=a", "boom"]).len(), 2);
        let a = status(&sup, "a");
        assert_eq!((a.state, a.restarts), (ChildState::Running, 0));
        assert!(a.last_error.unwrap().is::<Boom>());
        assert!(sup.stop(AMPLE).await.is_clean());
    });
}

#[test]
fn with_a_policy_an_error_is_retried_after_the_backoff_and_the_beat_starts_afresh() {
    simulate(async |w| {
        let acts = [Finish(0), Fail(5), Fail(0), Finish(0)];
        let child = Child::every("a", ms(10_000), jobs(w, &acts)).restart(retry());
        let sup = w.supervise([child]).await;
        w.pass(25_000).await;
        assert_eq!(w.times("a start"), [0, 10_000, 11_005, 13_005, 23_005]);
        assert_eq!(status(&sup, "a").restarts, 2);
    });
}

#[test]
fn jobs_that_succeed_for_long_enough_reset_the_restart_count() {
    for (reset_after, state) in [(2000, ChildState::Running), (2001, ChildState::Failed)] {
        simulate(async |w| {
            let policy = retry().max_restarts(1).reset_after(ms(reset_after));
            let acts = [Fail(0), Finish(0), Finish(0), Fail(0), Finish(0)];
            let sup = w.supervise([each_second(w, &acts).restart(policy)]).await;
            w.pass(10_000).await;
            assert_eq!(status(&sup, "a").state, state);
        });
    }
}

#[test]
fn permanent_and_valid_errors_and_panics_end_the_run_though_there_is_no_policy() {
    for (act, is_valid, state, panics) in [
        (FailForGood(0), false, ChildState::Failed, 0),
        (Crash(0), false, ChildState::Failed, 1),
        (Fail(0), true, ChildState::Stopped, 0),
    ] {
        simulate(async |w| {
            let child = each_second(w, &[Finish(0), act]).valid_error(move |_| is_valid);
            let sup = w.supervise([child]).await;
            w.pass(10_000).await;
            let a = status(&sup, "a");
            assert_eq!((a.state, a.panics, w.count("a start")), (state, panics, 2));
        });
    }
}

#[test]
fn a_panic_in_a_finished_jobs_destructor_is_the_runs() {
    simulate(async |w| {
        let job = |_| {
            let bomb = OnDrop(|| panic!("dropped"));
            std::future::poll_fn(move |_| {
                let _held = &bomb;
                std::task::Poll::Ready(Ok(()))
            })
        };
        let sup = w.supervise([Child::every("a", ms(1000), job)]).await;
        let a = status(&sup, "a");
        assert_eq!((a.state, a.panics), (ChildState::Failed, 1));
    });
}

#[test]
fn a_periodic_service_is_ready_between_jobs_and_its_panic_is_the_processs() {
    simulate(async |w| {
        let acts = [Finish(0), Fail(0), Crash(0)];
        let service = Service::every("a", ms(1000), jobs(w, &acts));
        let app = w.control([service]).await;
        assert_eq!(gates(&app).await, [true; 3]);
        w.pass(1500).await;
        assert_eq!(gates(&app).await, [true; 3]);
        assert_eq!((app.wait().await.exit_code(), w.now()), (101, 2000));
    });
}

#[test]
fn a_periodic_service_works_through_the_drain_and_stops_cleanly() {
    simulate(async |w| {
        let service = Service::every("a", ms(1000), jobs(w, &[Fail(0)]));
        let app = w.builder().drain_delay(ms(2500)).build();
        let app = w.boot(app, [service]).await;
        assert_eq!(w.shut_down(&app).await.exit_code(), 0);
        assert_eq!((w.times("a start"), w.now()), (vec![0, 1000, 2000], 2500));
    });
}

#[test]
fn a_health_threshold_is_watched_between_jobs() {
    simulate(async |w| {
        let child = Child::every("a", AMPLE, jobs(w, &[Finish(0)]))
            .status(w.probe(0..250))
            .restart(retry().health_threshold(2, ms(100)));
        let _sup = w.supervise([child]).await;
        w.pass(5000).await;
        assert_eq!(w.times("a start"), [0, 1200]);
    });
}

/// Every reading is a millisecond later than the last, so the next turn is always due.
struct Racing(Runtime, AtomicUsize);

impl Clock for Racing {
    fn now(&self) -> Instant {
        self.0.now() + ms(self.1.fetch_add(1, Ordering::Relaxed) as u64)
    }

    fn timer(&self, at: Instant) -> std::pin::Pin<Box<dyn Timer>> {
        self.0.clock().timer(at)
    }
}

#[test]
fn jobs_that_overrun_and_never_wait_let_other_tasks_run() {
    simulate(async |w| {
        let clock = Racing(w.runtime.clone(), AtomicUsize::new(0));
        let sup = Supervisor::new(Runtime::new(w.executor.clone(), clock));
        let count = Arc::new(AtomicUsize::new(0));
        let counted = count.clone();
        let job = move |_| {
            assert!(counted.fetch_add(1, Ordering::Relaxed) < 1000);
            ready(Ok(()))
        };
        sup.attach(Child::every("a", ms(1), job)).unwrap();
        sup.start().unwrap();
        while count.load(Ordering::Relaxed) < 10 {
            w.runtime.sleep(Duration::ZERO).await;
        }
        assert_eq!(status(&sup, "a").state, ChildState::Running);
        assert!(sup.stop(AMPLE).await.is_clean());
    });
}

#[test]
fn a_subtasks_panic_fails_the_run_and_is_no_failed_job() {
    simulate(async |w| {
        let child = Child::every("a", ms(10_000), |cx: Context| async move {
            if cx.attempt() <= 2 {
                cx.spawn(async { std::panic::resume_unwind(Box::new("boom")) });
            }
            cx.sleep(ms(5000)).await;
            Ok(())
        });
        let policy = RestartPolicy::on_failure().backoff(ms(10), ms(10));
        let sup = w.supervise([child.restart(policy)]).await;
        w.pass(100).await;
        let child = status(&sup, "a");
        assert_eq!((child.panics, child.in_trouble), (2, false));
    });
}
