//! One thread with much to do.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;

use controls_core::fsm::*;
use futures::StreamExt;

use crate::support::*;

const MILLISECOND: Duration = Duration::from_millis(1);

fn keep_busy(sup: &Supervisor) {
    for n in 0..40 {
        let computing = Child::new(n.to_string(), |cx| async move {
            while !cx.is_cancelled() {
                thread::sleep(5 * MILLISECOND);
                cx.runtime().yield_now().await;
            }
            Ok(())
        });
        sup.attach(computing).unwrap();
    }
}

#[test]
fn a_failed_runs_subtask_that_waits_for_its_turn_is_not_abandoned() {
    on_each_executor(1, async |runtime| {
        let sup = started(&runtime);
        let events = sup.events();
        keep_busy(&sup);
        let failing = |cx: Context| async move {
            cx.spawn(std::future::pending::<()>());
            cx.sleep(BRIEF).await;
            Err("refused".into())
        };
        sup.attach(Child::new("a", failing).stop_timeout(Duration::ZERO))
            .unwrap();
        let mut kinds = events
            .filter(|event| std::future::ready(event.name == "a"))
            .map(|event| event.kind);
        while let Some(kind) = kinds.next().await {
            assert!(!matches!(kind, EventKind::Abandoned));
            if matches!(kind, EventKind::Stopped { .. }) {
                break;
            }
        }
        sup.stop(AMPLE).await;
    });
}

#[test]
fn an_aborted_child_that_waits_for_its_turn_is_not_abandoned() {
    on_each_executor(1, async |runtime| {
        let sup = started(&runtime);
        attach_hung(&sup, "idle", ()).await;
        let (running, runs) = oneshot::channel();
        let with_subtask = |cx: Context| async move {
            running.send(()).unwrap();
            cx.spawn(std::future::pending::<()>()).await;
            std::future::pending().await
        };
        sup.attach(Child::once("parent", with_subtask)).unwrap();
        runs.await.unwrap();
        keep_busy(&sup);
        for (name, budget) in [("idle", BRIEF), ("parent", Duration::ZERO)] {
            let aborted = Error::DetachTimeout {
                name: name.into(),
                name_free: true,
            };
            assert_eq!(sup.detach(name, budget).await, Err(aborted));
        }
        sup.stop(AMPLE).await;
    });
}

/// Each step takes a millisecond, and is counted.
#[derive(Clone, Default)]
struct Work(Arc<AtomicU32>);

impl Work {
    fn step(&self) {
        thread::sleep(MILLISECOND);
        self.0.fetch_add(1, SeqCst);
    }

    /// How many steps fit into a sleep of 10 ms. A slow machine only makes that fewer.
    async fn steps_in_a_sleep(&self, runtime: &Runtime) -> u32 {
        eventually(|| self.0.load(SeqCst) > 0);
        let (work, own, (send, sent)) = (self.0.clone(), runtime.clone(), oneshot::channel());
        runtime.spawn(async move {
            let before = work.load(SeqCst);
            own.sleep(10 * MILLISECOND).await;
            send.send(work.load(SeqCst) - before).unwrap();
        });
        sent.await.unwrap()
    }
}

impl Machine for Work {
    type State = bool;
    type Event = ();
    type Action = ();
    type Command = ();

    fn transition(_: &bool, (): ()) -> Result<Transition<bool, ()>, ()> {
        Ok(Transition::to(false))
    }

    fn failure(_: SharedError) {}

    fn shutdown(_: StopReason) {}

    fn inbox(_: &bool) -> Inbox {
        Inbox::Block
    }

    fn is_failed(_: &bool) -> bool {
        false
    }
}

impl Handler<Self> for Work {
    async fn dispatch(
        &mut self,
        _: &bool,
        _: Option<()>,
        _: &Turn<Self>,
    ) -> Result<Directive<()>, BoxError> {
        self.step();
        Ok(Directive::Continue)
    }
}

/// Starts a loop of the library's, which ends when the result is dropped or soon after.
type Load = fn(&Runtime, Work) -> Box<dyn Send>;

fn commands(runtime: &Runtime, work: Work) -> Box<dyn Send> {
    let (child, machine) = Runner::<Work>::new(true)
        .capacity(300)
        .child("a", move || work.clone());
    let sup = started(runtime);
    sup.attach(child.stop_timeout(Duration::ZERO)).unwrap();
    block_on(async {
        for _ in 0..300 {
            machine.send(()).await.unwrap();
        }
    });
    Box::new(sup)
}

fn crashes(runtime: &Runtime, work: Work) -> Box<dyn Send> {
    let crash = Child::new("a", move |_| {
        work.step();
        async { Err("refused".into()) }
    });
    let sup = started(runtime);
    sup.attach(crash.restart(RestartPolicy::on_failure().backoff(Duration::ZERO, Duration::ZERO)))
        .unwrap();
    Box::new(sup)
}

fn service_crashes(runtime: &Runtime, work: Work) -> Box<dyn Send> {
    let crash = Service::new("a", move |_| {
        work.step();
        async { Err("refused".into()) }
    });
    let app = Controller::new(runtime.clone());
    let at_once = RestartPolicy::on_failure().backoff(Duration::ZERO, Duration::ZERO);
    app.register(crash.restart(at_once)).unwrap();
    app.start().unwrap();
    Box::new(app)
}

fn writes(runtime: &Runtime, work: Work) -> Box<dyn Send> {
    let write = move |()| {
        work.step();
        async { Ok(()) }
    };
    let publisher = Publisher::with_capacity(runtime, 300, write).unwrap();
    (0..300).for_each(|_| drop(publisher.try_publish(())));
    Box::new(publisher)
}

#[test]
fn no_loop_keeps_a_timer_waiting() {
    for load in [commands as Load, crashes, service_crashes, writes] {
        on_foreign_thread(move || {
            // smol's timers run on another thread, so there the count depends on the machine's load.
            let (pool, work) = (Pool::tokio(1), Work::default());
            let _load = load(&pool.runtime, work.clone());
            let steps = block_on(work.steps_in_a_sleep(&pool.runtime));
            assert!(steps <= 20, "{steps} steps");
        });
    }
}
