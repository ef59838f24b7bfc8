//! User code may call back into its owner from anywhere, since none of it runs under a lock.

use crate::support::*;
use controls_core::handle::WeakSupervisor;

/// Makes calls that lock the supervisor, when it is asked to, shown or dropped.
struct Caller(World, WeakSupervisor);

impl Caller {
    fn new(w: &World, sup: &Supervisor) -> Self {
        Self(w.clone(), sup.downgrade())
    }

    fn call(&self, from: &str) {
        if let Some(sup) = self.1.upgrade() {
            drop((
                sup.health(),
                sup.child("a"),
                sup.failures(),
                sup.detach("nobody", AMPLE),
            ));
            self.0.note(from);
        }
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.call("drop");
    }
}

impl std::fmt::Display for Caller {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.call("display");
        f.write_str("caller")
    }
}

impl std::fmt::Debug for Caller {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Caller {}

impl std::task::Wake for Caller {
    fn wake(self: std::sync::Arc<Self>) {
        self.call("wake");
    }
}

/// A child whose closure, runs, hook and predicate each hold a [`Caller`].
fn calling(w: &World, sup: &Supervisor, act: Act) -> Child {
    let [closure, hook, predicate] = [(); 3].map(|()| Caller::new(w, sup));
    let run = move |cx| {
        closure.call("closure");
        let (held, run) = (
            Caller(closure.0.clone(), closure.1.clone()),
            closure.0.script(&[act])(cx),
        );
        async move {
            held.call("run");
            run.await
        }
    };
    Child::new("a", run)
        .on_stop(move |_| {
            hook.call("hook");
            async { Ok(()) }
        })
        .valid_error(move |_: &BoxError| {
            predicate.call("predicate");
            false
        })
}

#[test]
fn closures_and_their_destructors_can_call_the_supervisor() {
    for act in [Serve, Hang, Finish(0), Fail(0), Crash(0)] {
        simulate(async |w| {
            let sup = w.supervise([]).await;
            sup.attach(calling(w, &sup, act)).unwrap();
            w.pass(0).await;
            sup.stop(ms(100)).await;
            assert_eq!(
                ["closure", "run", "hook", "drop"].map(|from| w.count(from)),
                [1, 1, 1, 4]
            );
            assert_eq!(w.count("predicate"), usize::from(matches!(act, Fail(_))));
        });
    }
}

#[test]
fn the_destructors_of_a_child_that_never_ran_can_call_the_supervisor() {
    simulate(async |w| {
        let sup = w.supervisor();
        sup.attach(calling(w, &sup, Serve)).unwrap();
        sup.attach(calling(w, &sup, Serve)).unwrap_err();
        sup.detach("a", AMPLE).await.unwrap();
        sup.attach(calling(w, &sup, Serve)).unwrap();
        sup.stop(AMPLE).await;
        sup.attach(calling(w, &sup, Serve)).unwrap_err();
        assert_eq!(w.count("drop"), 12);
    });
}

#[test]
fn an_errors_display_and_destructor_can_call_the_supervisor() {
    simulate(async |w| {
        let sup = w.watch([]).await;
        let _fills_up = sup.failures();
        for n in 0..20 {
            let weak = sup.downgrade();
            let run = w.with(move |w, _| std::future::ready(Err(Caller(w, weak.clone()).into())));
            let child = Child::new(n.to_string(), run).restart(retry().max_restarts(2));
            sup.attach(if n % 2 == 0 {
                child.detach_when_done()
            } else {
                child
            })
            .unwrap();
        }
        w.pass(5000).await;
        for child in sup.health().iter() {
            sup.detach(child.id, AMPLE).await.unwrap();
        }
        while sup.failures().try_recv().is_some() {}
        assert_eq!(w.count("drop"), 60);
        assert!(w.count("display") >= 60);
    });
}

#[test]
fn a_waker_can_call_the_supervisor() {
    simulate(async |w| {
        let sup = w
            .supervise([
                w.child("a", &[Fail(10)]),
                w.child("b", &[Linger(20)]),
                w.child("c", &[Linger(30)]),
            ])
            .await;
        let failures = sup.failures();
        let mut waits = [
            failures.recv().map(drop).boxed_local(),
            sup.detach("b", AMPLE).map(drop).boxed_local(),
            async {
                sup.stop(AMPLE).await;
            }
            .boxed_local(),
        ];
        for wait in &mut waits {
            // The second waker displaces the first, whose destructor calls in as well.
            for _ in 0..2 {
                let waker = std::sync::Arc::new(Caller::new(w, &sup)).into();
                assert!(
                    wait.poll_unpin(&mut std::task::Context::from_waker(&waker))
                        .is_pending()
                );
            }
            w.pass(10).await;
        }
        w.pass(100).await;
        assert!(w.count("wake") >= 3);
        assert!(waits.into_iter().all(|wait| wait.now_or_never().is_some()));
    });
}

#[test]
fn a_child_that_awaits_its_own_stop_is_aborted_at_the_deadline() {
    simulate(async |w| {
        let sup = w.supervise([]).await;
        let own = sup.clone();
        sup.attach(Child::once("a", |_| async move {
            own.stop(ms(500)).await;
            Ok(())
        }))
        .unwrap();
        w.pass(500).await;
        assert_eq!(sup.state(), State::Stopped);
        assert_eq!(
            kinds(sup.stop(AMPLE).await.unclean()),
            [("a", StopKind::Aborted)]
        );
    });
}

#[test]
fn a_child_can_drop_the_last_handle() {
    simulate(async |w| {
        let sup = w.supervise([w.child("b", &[Serve])]).await;
        let last = sup.clone();
        sup.attach(Child::once("a", |cx: Context| async move {
            cx.sleep(ms(100)).await;
            drop(last);
            Ok(())
        }))
        .unwrap();
        drop(sup);
        w.pass(100).await;
        assert_eq!(w.times("b end"), [100]);
    });
}

#[test]
fn a_services_hook_and_destructors_can_call_the_controller() {
    simulate(async |w| {
        let app = w.controller([]);
        let service = || {
            let (own, world) = (app.clone(), w.clone());
            let call = move || {
                own.stop();
                world.note(format!("called {}", own.service("a").is_some()));
            };
            let guard = OnDrop(call.clone());
            w.service("a", &[Serve]).on_stop(move |_| {
                let _held = &guard;
                call();
                async { Ok(()) }
            })
        };
        app.register(service()).unwrap();
        app.start().unwrap();
        w.pass(0).await;
        app.register(service()).unwrap_err();
        assert!(app.wait().await.is_clean());
        assert_eq!(w.count("called true"), 3);
    });
}
