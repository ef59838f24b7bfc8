//! Work on very many things is spread over many polls.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::task::{self, Wake, Waker};

use crate::support::*;

const MANY: usize = 5000;

/// Counts what happens in each poll of the executor.
struct PollCounter(World, Mutex<BTreeMap<u64, usize>>);

impl PollCounter {
    fn new(w: &World) -> Arc<Self> {
        Arc::new(Self(w.clone(), Mutex::default()))
    }

    fn count(&self) {
        let poll = self.0.executor.polls();
        *self.1.lock().unwrap().entry(poll).or_default() += 1;
    }

    /// The count in all, and the most in one poll.
    fn read(&self) -> (usize, usize) {
        let polls = self.1.lock().unwrap();
        (polls.values().sum(), *polls.values().max().unwrap())
    }
}

impl Wake for PollCounter {
    fn wake(self: Arc<Self>) {
        self.count();
    }
}

/// Waits for the drain `waits` times over, and never polls those waits again.
fn drain_watcher(name: &str, waits: usize, counter: &Arc<PollCounter>) -> Child {
    let waker = Waker::from(counter.clone());
    Child::once(name, async move |cx: Context| {
        let mut waits = Vec::from_iter((0..waits).map(|_| cx.draining()));
        for wait in &mut waits {
            let polled = wait.poll_unpin(&mut task::Context::from_waker(&waker));
            assert!(polled.is_pending());
        }
        cx.cancelled().await;
        Ok(())
    })
}

/// Begins the drain of a controller above `owners` supervisors, which share `MANY` waits.
async fn begin_drain(w: &World, owners: usize) -> (usize, usize) {
    let counter = PollCounter::new(w);
    let services = (0..owners).map(|n| {
        let nested = w.supervisor();
        let watcher = drain_watcher("watcher", MANY / owners, &counter);
        nested.attach(watcher).unwrap();
        Service::of(n.to_string(), nested)
    });
    let app = w.builder().drain_delay(ms(1000)).build();
    let app = w.boot(app, services).await;
    app.stop();
    w.pass(0).await;
    counter.read()
}

#[test]
fn a_drain_wakes_every_waiter_a_batch_at_a_time() {
    for owners in [1, 50] {
        simulate_seed(0, async |w| {
            let (woken, most) = begin_drain(w, owners).await;
            assert_eq!(woken, MANY);
            assert!(most <= 256, "{most} wakes in one poll");
        });
    }
}

#[test]
fn a_cancel_wakes_every_waiter_a_batch_at_a_time() {
    simulate_seed(0, async |w| {
        let counter = PollCounter::new(w);
        let fleet = w.supervise([]).await;
        let (waker, (send, receive)) = (Waker::from(counter.clone()), std::sync::mpsc::channel());
        let lender = Child::once("lender", async move |cx: Context| {
            send.send(cx.clone()).unwrap();
            cx.cancelled().await;
            Ok(())
        });
        fleet.attach(lender).unwrap();
        w.pass(0).await;
        let cx = receive.try_recv().unwrap();
        let mut waits = Vec::from_iter((0..MANY).map(|_| cx.cancelled()));
        for wait in &mut waits {
            let polled = wait.poll_unpin(&mut task::Context::from_waker(&waker));
            assert!(polled.is_pending());
        }
        fleet.detach("lender", AMPLE).await.unwrap();
        w.pass(0).await;
        let (woken, most) = counter.read();
        assert_eq!(woken, MANY);
        assert!(most <= 256, "{most} wakes in one poll");
    });
}

#[derive(Debug)]
struct CountedError(Waker);

impl std::fmt::Display for CountedError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("refused")
    }
}

impl std::error::Error for CountedError {}

impl Drop for CountedError {
    fn drop(&mut self) {
        self.0.wake_by_ref();
    }
}

#[test]
fn the_records_of_a_large_supervisor_are_freed_a_batch_at_a_time() {
    simulate_seed(0, async |w| {
        let counter = PollCounter::new(w);
        let children = (0..MANY).map(|n| {
            let error = CountedError(counter.clone().into());
            Child::once(n.to_string(), async |_| Err(error.into()))
        });
        let fleet = w.supervise(children).await;
        assert_eq!(fleet.counts().of(ChildState::Failed), MANY);
        fleet.stop(AMPLE).await;
        drop(fleet);
        w.pass(0).await;
        let (freed, most) = counter.read();
        assert_eq!(freed, MANY);
        assert!(most <= 256, "{most} records freed in one poll");
    });
}
