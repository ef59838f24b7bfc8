use std::future::{Ready, ready};
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use controls_core::fsm::{PublishError, Publisher, Refused};
use controls_core::{Child, Clock, Instant, RunResult, Runtime, Spawner, Supervisor, Task, Timer};
use controls_testkit::{Sim, search};
use futures_lite::future::{block_on, poll_once, zip};

use crate::support::{FAILS, Log, PANICS, SECOND, assert_refused, slow_publisher};

#[test]
fn writes_finish_in_order_though_publisher_and_receipts_are_dropped() {
    let sim = Sim::new(1);
    let (publisher, written) = slow_publisher(&sim.runtime(), 3);
    let settlement = publisher.settlement();
    for write in 0..3 {
        publisher.try_publish(write).unwrap();
    }
    drop(publisher);
    sim.block_on(settlement.settled()).unwrap();
    assert_eq!((written.take(), sim.elapsed()), (vec![0, 1, 2], 3 * SECOND));
}

#[test]
fn an_idle_publisher_has_no_task() {
    let sim = Sim::new(1);
    let (publisher, written) = slow_publisher(&sim.runtime(), 1);
    for write in 0..2 {
        assert_eq!(sim.live_tasks(), 0);
        let receipt = publisher.try_publish(write).unwrap();
        assert_eq!(sim.live_tasks(), 1);
        sim.block_on(receipt.settled()).unwrap();
    }
    assert_eq!((written.take(), sim.live_tasks()), (vec![0, 1], 0));
}

#[test]
fn a_full_publisher_gives_the_write_back_or_waits_for_room() {
    let sim = Sim::new(1);
    let (publisher, written) = slow_publisher(&sim.runtime(), 1);
    publisher.try_publish(1).unwrap();
    sim.run_until_idle();
    assert!(matches!(publisher.try_publish(2), Err(Refused::Full(2))));
    assert!(sim.block_on(poll_once(publisher.publish(3))).is_none());
    sim.block_on(publisher.publish(4)).unwrap();
    assert_eq!(sim.elapsed(), SECOND);
    sim.block_on(publisher.settlement().settled()).unwrap();
    assert_eq!(written.take(), [1, 4]);
}

#[test]
fn room_passes_on_when_the_waiter_it_was_meant_for_is_dropped() {
    let sim = Sim::new(1);
    let (publisher, _) = slow_publisher(&sim.runtime(), 1);
    publisher.try_publish(1).unwrap();
    let mut waiters = [2, 3].map(|write| Box::pin(publisher.publish(write)));
    for waiter in &mut waiters {
        assert!(sim.block_on(poll_once(waiter)).is_none());
    }
    sim.advance(2 * SECOND);
    let [first, second] = waiters;
    drop(first);
    assert!(sim.block_on(second).is_ok());
}

#[test]
fn a_wait_for_settlement_is_not_prolonged_by_later_writes() {
    let sim = Sim::new(1);
    let (publisher, _) = slow_publisher(&sim.runtime(), 2);
    publisher.try_publish(1).unwrap();
    let (settled, _) = sim.block_on(zip(publisher.settlement().settled(), publisher.publish(2)));
    assert!(settled.is_ok());
    assert_eq!(sim.elapsed(), SECOND);
}

#[test]
fn the_first_error_is_kept_and_later_writes_still_run() {
    let sim = Sim::new(1);
    let (publisher, written) = slow_publisher(&sim.runtime(), 3);
    let receipts = [FAILS[0], FAILS[1], 1].map(|write| publisher.try_publish(write).unwrap());
    for _ in 0..2 {
        let error = sim.block_on(publisher.settlement().settled()).unwrap_err();
        assert_eq!(error.to_string(), "a write failed: no room for 100");
    }
    let own = sim.block_on(receipts[1].settled()).unwrap_err();
    assert_eq!(own.to_string(), "a write failed: no room for 101");
    assert!(sim.block_on(receipts[2].settled()).is_ok());
    assert_eq!(written.take(), [1]);
}

#[test]
fn a_panic_poisons_the_writes_behind_it_and_refuses_those_waiting_for_room() {
    let sim = Sim::new(1);
    let (publisher, written) = slow_publisher(&sim.runtime(), 2);
    let [_, behind] = [PANICS, 1].map(|write| publisher.try_publish(write).unwrap());
    let refused = sim.block_on(zip(publisher.publish(2), publisher.publish(3)));
    assert!(matches!(
        refused.0,
        Err(Refused::Closed(2, PublishError::Poisoned(_)))
    ));
    assert_eq!(refused.1.unwrap_err().into_write(), 3);
    assert!(matches!(
        sim.block_on(behind.settled()),
        Err(PublishError::Poisoned(_))
    ));
    let first = sim.block_on(publisher.settlement().settled());
    assert!(matches!(first, Err(PublishError::Panicked(p)) if p.message().contains("on fire")));
    assert!(written.take().is_empty());
    sim.assert_nothing_left();
}

#[test]
fn panics_in_the_call_and_in_destructors_leave_no_waiter_hanging() {
    struct Bomb(bool);
    impl Drop for Bomb {
        fn drop(&mut self) {
            assert!(!self.0, "dropped");
        }
    }
    let sim = Sim::new(1);
    let publisher = Publisher::new(&sim.runtime(), |_: Bomb| -> Ready<RunResult> {
        panic!("called")
    });
    for is_armed in [false, true, true] {
        publisher.try_publish(Bomb(is_armed)).unwrap();
    }
    let error = sim.block_on(publisher.settlement().settled()).unwrap_err();
    assert_eq!(error.to_string(), "a write panicked: called");
}

#[test]
fn a_task_that_the_executor_drops_fails_its_writes() {
    #[derive(Clone, Default)]
    struct Holder(Arc<Mutex<Option<Task>>>);
    impl Spawner for Holder {
        fn spawn(&self, task: Task) {
            *self.0.lock().unwrap() = Some(task);
        }
    }
    struct Stopped;
    impl Clock for Stopped {
        fn now(&self) -> Instant {
            Instant::ORIGIN
        }
        fn timer(&self, _: Instant) -> Pin<Box<dyn Timer>> {
            unreachable!("a publisher sets no timer")
        }
    }
    for is_polled in [false, true] {
        let holder = Holder::default();
        let runtime = Runtime::new(holder.clone(), Stopped);
        let publisher = Publisher::new(&runtime, |_: u32| std::future::pending());
        let receipts = [1, 2].map(|write| publisher.try_publish(write).unwrap());
        let mut task = holder.0.lock().unwrap().take().unwrap();
        if is_polled {
            assert!(block_on(poll_once(&mut task)).is_none());
        }
        drop(task);
        for receipt in receipts {
            let result = block_on(poll_once(receipt.settled()));
            assert!(matches!(result, Some(Err(PublishError::Abandoned))));
        }
        assert!(matches!(
            publisher.try_publish(3),
            Err(Refused::Closed(3, _))
        ));
    }
}

#[test]
fn a_write_to_a_tokio_runtime_that_has_shut_down_fails_at_once() {
    let tokio = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let runtime = controls_tokio::runtime_on(tokio.handle().clone());
    drop(tokio);
    let publisher = Publisher::new(&runtime, |_: u32| ready(Ok(())));
    publisher.try_publish(1).unwrap();
    let result = block_on(poll_once(publisher.settlement().settled()));
    assert!(matches!(result, Some(Err(PublishError::Abandoned))));
}

#[test]
fn no_accepted_write_is_lost_or_reordered_wherever_its_maker_is_aborted() {
    search(|sim| {
        let (publisher, written) = slow_publisher(&sim.runtime(), 2);
        let (settlement, accepted) = (publisher.settlement(), Log::default());
        let log = accepted.clone();
        let maker = Child::once("maker", move |_| async move {
            for write in 0..5 {
                publisher.publish(write).await?;
                log.push(write);
            }
            Ok(())
        });
        let supervisor = Supervisor::new(sim.runtime());
        supervisor.attach(maker).unwrap();
        supervisor.start().unwrap();
        sim.block_on(sim.anywhere(4 * SECOND, "stop", || supervisor.stop(SECOND / 10)));
        sim.advance(10 * SECOND);
        sim.block_on(settlement.settled()).unwrap();
        assert_eq!(written.take(), accepted.take());
    });
}

#[test]
fn threads_that_share_a_publisher_each_keep_their_order() {
    let tokio = tokio::runtime::Builder::new_multi_thread()
        .enable_time()
        .build()
        .unwrap();
    let written = Log::default();
    let log = written.clone();
    let writer = move |write: (u32, u32)| {
        log.push(write);
        ready(Ok(()))
    };
    let runtime = controls_tokio::runtime_on(tokio.handle().clone());
    let publisher = Publisher::with_capacity(&runtime, 2, writer).unwrap();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let publisher = &publisher;
            scope.spawn(move || {
                for n in 0..500 {
                    block_on(publisher.publish((thread, n))).unwrap();
                }
            });
        }
    });
    block_on(publisher.settlement().settled()).unwrap();
    let written = written.take();
    for thread in 0..4 {
        let own = written.iter().filter(|write| write.0 == thread);
        assert!(own.map(|write| write.1).eq(0..500));
    }
}

#[test]
fn a_capacity_of_zero_is_refused() {
    let built = Publisher::with_capacity(&Sim::new(1).runtime(), 0, |(): ()| ready(Ok(())));
    assert_refused(built, "capacity must be at least 1");
}
