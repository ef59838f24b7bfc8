use std::panic::{AssertUnwindSafe, catch_unwind};

use controls_core::Instant;
use controls_core::fsm::AttemptOutcome::{Failed, Succeeded};
use controls_core::fsm::{Admission, AdmissionGate, AttemptReport, Suspend, Ticket, Verdict};
use controls_testkit::Sim;

use crate::support::{FAILS, Log, SECOND, admitted, at, end, slow_publisher};

struct Spy {
    name: &'static str,
    log: Log<String>,
    verdict: fn(Instant) -> Verdict,
}

impl AdmissionGate for Spy {
    fn admit(&self, now: Instant) -> Verdict {
        self.log.push(format!("ask {}", self.name));
        (self.verdict)(now)
    }

    fn observe(&self, ticket: Ticket, report: &AttemptReport) {
        assert_eq!(ticket, Ticket(7));
        self.log.push(format!("{} {:?}", self.name, report.outcome));
    }
}

fn admit(_: Instant) -> Verdict {
    Verdict::Admit(Ticket(7))
}

/// The gate `a`, an observer, the gate `b` that answers with `verdict`, and the gate `c`.
fn row(sim: &Sim, verdict: fn(Instant) -> Verdict) -> (Admission, Log<String>) {
    let log = Log::default();
    let spy = |name, verdict| Spy {
        name,
        log: log.clone(),
        verdict,
    };
    let seen = log.clone();
    let admission = Admission::new(&sim.runtime())
        .gate(spy("a", admit))
        .observer(move |report| seen.push(format!("saw {:?}", report.outcome)))
        .gate(spy("b", verdict))
        .gate(spy("c", admit));
    (admission, log)
}

#[test]
fn gates_admit_in_order_and_observe_once_in_reverse() {
    let (admission, log) = row(&Sim::new(1), admit);
    let attempt = admitted(&admission);
    assert_eq!(log.take(), ["ask a", "ask b", "ask c"]);
    end(attempt, Failed);
    assert_eq!(
        log.take(),
        ["c Failed", "b Failed", "saw Failed", "a Failed"]
    );
}

#[test]
fn a_dropped_attempt_is_observed_as_aborted() {
    let (admission, log) = row(&Sim::new(1), admit);
    drop(admitted(&admission));
    assert_eq!(
        log.take()[3..],
        ["c Aborted", "b Aborted", "saw Aborted", "a Aborted"]
    );
}

#[test]
fn a_pause_a_rejection_or_a_panic_frees_earlier_gates_and_is_no_attempt() {
    let verdicts: [fn(Instant) -> Verdict; 3] = [
        |_| Verdict::Pause(Suspend::yield_once()),
        |_| Verdict::Reject("no".into()),
        |_| panic!("broken gate"),
    ];
    for verdict in verdicts {
        let (admission, log) = row(&Sim::new(1), verdict);
        let answer = catch_unwind(AssertUnwindSafe(|| admission.try_admit()));
        assert!(!matches!(answer, Ok(Verdict::Admit(_))));
        assert_eq!(log.take(), ["ask a", "ask b", "a Aborted"]);
    }
}

#[test]
fn admit_sits_out_a_pause_and_returns_a_rejection() {
    let sim = Sim::new(1);
    let (admission, _) = row(&sim, |now| match now < at(2) {
        true => Verdict::Pause(Suspend::until(at(2))),
        false => Verdict::Reject("too late".into()),
    });
    let reason = sim.block_on(admission.admit()).unwrap_err();
    assert_eq!(
        (&*reason.to_string(), sim.elapsed()),
        ("too late", 2 * SECOND)
    );
}

#[test]
fn an_observer_that_panics_does_not_keep_the_outcome_from_the_gates() {
    let (admission, log) = row(&Sim::new(1), admit);
    let admission = admission
        .observer(|_| panic!("second"))
        .observer(|_| panic!("first"));
    let panic = catch_unwind(AssertUnwindSafe(|| end(admitted(&admission), Succeeded)));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"first"));
    assert_eq!(log.take().last().unwrap(), "a Succeeded");

    let panic = catch_unwind(AssertUnwindSafe(|| {
        let _attempt = admitted(&admission);
        panic!("the work");
    }));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"the work"));
    assert_eq!(log.take().last().unwrap(), "a Aborted");
}

#[test]
fn settling_observes_and_then_waits_for_the_observers_write() {
    let sim = Sim::new(1);
    let (publisher, written) = slow_publisher(&sim.runtime(), 1);
    let admission = Admission::new(&sim.runtime())
        .settling(publisher.settlement())
        .observer(move |report| {
            assert_eq!((report.started, report.ended), (at(1), at(3)));
            publisher.try_publish(1).unwrap();
        });
    sim.advance(SECOND);
    let attempt = admitted(&admission);
    sim.advance(2 * SECOND);
    sim.block_on(attempt.settle(Succeeded)).unwrap();
    assert_eq!((written.take(), sim.elapsed()), (vec![1], 4 * SECOND));
}

#[test]
fn settling_waits_for_every_publisher_and_returns_a_failed_write() {
    let sim = Sim::new(1);
    let (failing, _) = slow_publisher(&sim.runtime(), 1);
    let (slower, written) = slow_publisher(&sim.runtime(), 2);
    let admission = Admission::new(&sim.runtime())
        .settling(failing.settlement())
        .settling(slower.settlement());
    for (publisher, write) in [(&failing, FAILS[0]), (&slower, 1), (&slower, 2)] {
        publisher.try_publish(write).unwrap();
    }
    assert!(
        sim.block_on(admitted(&admission).settle(Succeeded))
            .is_err()
    );
    assert_eq!(written.take(), [1, 2]);
}
