use std::collections::BTreeSet;
use std::future::pending;
use std::sync::{Arc, Mutex};

use controls_testkit::{Controller, Service, Sim};
use tokio::task::yield_now;
use tokio::time::sleep;

use crate::{SECOND, on_tokio};

type Log = Arc<Mutex<String>>;

fn note(log: &Log, letter: char) -> impl Future<Output = ()> + use<> {
    let log = log.clone();
    async move { log.lock().unwrap().push(letter) }
}

fn outcomes(mut scenario: impl FnMut(&Sim, &Log)) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let coverage = on_tokio().exhaustive(usize::MAX).run(|sim| {
        let log = Log::default();
        scenario(sim, &log);
        sim.run_until_idle();
        seen.insert(log.lock().unwrap().clone());
    });
    assert!(coverage.is_complete());
    seen.into_iter().collect()
}

#[test]
fn tokios_tasks_keep_their_order_and_ours_come_anywhere_between() {
    let seen = outcomes(|sim, log| {
        tokio::spawn(note(log, 'a'));
        tokio::spawn(note(log, 'b'));
        sim.runtime().spawn(note(log, '-'));
    });
    assert_eq!(seen, ["-ab", "a-b", "ab-"]);
}

#[test]
fn timers_of_both_kinds_that_are_due_together_fire_in_either_order() {
    let seen = outcomes(|sim, log| {
        let (theirs, ours, runtime) = (note(log, 'a'), note(log, '-'), sim.runtime());
        tokio::spawn(async { (sleep(SECOND).await, theirs.await) });
        sim.runtime().spawn(async move {
            runtime.sleep(SECOND).await;
            ours.await;
        });
        sim.advance(SECOND);
    });
    assert_eq!(seen, ["-a", "a-"]);
}

#[test]
fn anywhere_lands_between_any_two_polls_of_tokios() {
    let seen = outcomes(|sim, log| {
        let steps = ['a', 'b', 'c'].map(|letter| note(log, letter));
        tokio::spawn(async {
            for step in steps {
                step.await;
                yield_now().await;
            }
        });
        sim.anywhere(SECOND, "mark", || log.lock().unwrap().push('|'));
    });
    assert_eq!(seen, ["abc|", "ab|c", "a|bc", "|abc"]);
}

#[test]
fn a_unit_that_spins_on_tokios_channels_still_yields() {
    on_tokio().seeds(8).run(|sim| {
        let app = Controller::new(sim.runtime());
        let spinner = Service::new("spinner", |cx| async move {
            let lock = tokio::sync::Mutex::new(());
            while !cx.is_cancelled() {
                drop(lock.lock().await);
            }
            Ok(())
        });
        app.register(spinner).unwrap();
        app.start().unwrap();
        sim.block_on(yield_now());
        app.stop();
        assert!(sim.block_on(app.wait()).is_clean());
    });
}

#[test]
fn tasks_that_are_left_are_counted_and_dropped_but_no_failure() {
    let owned = Arc::new(());
    let coverage = on_tokio().seeds(4).run(|_| {
        for owned in [owned.clone(), owned.clone()] {
            tokio::spawn(async move { (pending::<()>().await, owned) });
        }
    });
    assert!(
        coverage.to_string().contains("up to 2 were still alive"),
        "{coverage}"
    );
    assert_eq!(Arc::strong_count(&owned), 1);
}

#[test]
fn simulations_on_one_thread_may_take_turns_and_end_in_any_order() {
    let (first, second) = (Sim::on_tokio(1), Sim::on_tokio(2));
    first.block_on(async { sleep(SECOND).await });
    second.block_on(async { sleep(2 * SECOND).await });
    assert_eq!((first.elapsed(), second.elapsed()), (SECOND, 2 * SECOND));
    drop(first);
    second.block_on(tokio::spawn(sleep(SECOND))).unwrap();
    drop(second);
    assert!(tokio::runtime::Handle::try_current().is_err());
}

#[test]
fn a_future_that_keeps_yielding_starves_neither_a_task_nor_a_socket() {
    let sim = Sim::on_tokio(1);
    sim.block_on(async {
        let socket = tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let address = socket.local_addr().unwrap();
        let receiver = tokio::spawn(async move { socket.recv(&mut [0]).await });
        for _ in 0..10 {
            yield_now().await;
        }
        std::net::UdpSocket::bind("127.0.0.1:0")
            .unwrap()
            .send_to(b"!", address)
            .unwrap();
        while !receiver.is_finished() {
            yield_now().await;
        }
    });
}

#[test]
fn a_task_of_tokios_that_was_ready_at_an_injection_may_go_first() {
    let seen = outcomes(|sim, log| {
        let (first, second) = (note(log, 'a'), note(log, 'b'));
        tokio::spawn(async {
            first.await;
            drop(tokio::spawn(second));
        });
        sim.anywhere(SECOND, "mark", || log.lock().unwrap().push('|'));
        sim.block_on(note(log, '-'));
    });
    assert!(seen.contains(&"a|b-".to_owned()), "{seen:?}");
}
