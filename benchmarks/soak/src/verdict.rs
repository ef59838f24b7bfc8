//! The checks, and their figures.

use std::time::Duration;

use controls_core::RunResult;

use crate::app::{Counter, STOP_BUDGET};
use crate::deliveries::Totals;
use crate::executor::Executor;
use crate::gauges::Reading;

/// Executors' queues and tables keep the room of their busiest moment, which a later round may
/// outdo. The allowance is fixed, so the longer the run, the smaller the leak that it shows.
const HEAP_ALLOWANCE: usize = 64 * 1024;
/// Each of the three owners may keep one task until a deadline that has since gone away.
const TASK_ALLOWANCE: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct Checkpoint {
    pub(crate) reading: Reading,
    /// The calls so far.
    pub(crate) calls: u64,
}

/// Each check's figures, and whether it passed.
pub(crate) struct Verdict(Vec<(bool, String)>);

impl Verdict {
    pub(crate) fn new(
        points: &[Checkpoint],
        failures: Totals,
        stop: Duration,
        tasks_left: usize,
    ) -> Self {
        let mut verdict = Self(Vec::new());
        verdict.check_load();
        verdict.check_flatness(points);
        let Totals {
            once,
            lost,
            surplus,
        } = failures;
        verdict.check(
            once > 0 && lost == 0 && surplus == 0,
            format!("failures: {once} delivered once, {lost} lost, {surplus} surplus"),
        );
        verdict.check(
            stop <= STOP_BUDGET,
            format!("last stop: {stop:.2?} of {STOP_BUDGET:?}, under load and with a hung child"),
        );
        verdict.check(
            tasks_left == 0,
            format!("tasks after the stop: {tasks_left}"),
        );
        verdict
    }

    /// Prints all the lines in one piece, since other processes share the output.
    pub(crate) fn announce(&self, executor: Executor) -> RunResult {
        let line = |(passed, figures): &(bool, String)| {
            let mark = if *passed { "ok" } else { "FAILED" };
            format!("{executor:9} {mark:6} {figures}\n")
        };
        print!("{}", self.0.iter().map(line).collect::<String>());
        match self.0.iter().filter(|(passed, _)| !passed).count() {
            0 => Ok(()),
            failed => Err(format!("{failed} of {} checks failed", self.0.len()).into()),
        }
    }

    fn check(&mut self, passed: bool, figures: String) {
        self.0.push((passed, figures));
    }

    /// The other checks say nothing about a part of the load that never happened.
    fn check_load(&mut self) {
        let figures = Counter::ALL.map(|(counter, label)| format!("{} {label}", counter.get()));
        self.check(
            Counter::ALL.iter().all(|(counter, _)| counter.get() > 0),
            format!("load: {}", figures.join(", ")),
        );
    }

    /// Compares the second quarter of the run with the last. The first is the warm-up.
    fn check_flatness(&mut self, points: &[Checkpoint]) {
        let quarter = points.len() / 4;
        if quarter == 0 {
            return self.check(false, "flatness: the run ended too early to tell".into());
        }
        let (early, late) = (
            &points[quarter..2 * quarter],
            &points[points.len() - quarter..],
        );
        let calls = late[0].calls - early[0].calls;
        let floor =
            |points: &[Checkpoint]| Reading::floor(points.iter().map(|point| point.reading));
        let (early, late) = (floor(early), floor(late));

        self.check(
            late.heap <= early.heap + HEAP_ALLOWANCE,
            format!(
                "heap: {} to {} B over {calls} calls; a leak of {:.3} B a call would fail",
                early.heap,
                late.heap,
                HEAP_ALLOWANCE as f64 / calls as f64
            ),
        );
        for (gauge, early, late, allowance) in [
            ("tasks", Some(early.tasks), Some(late.tasks), TASK_ALLOWANCE),
            ("threads", early.threads, late.threads, 0),
            ("descriptors", early.descriptors, late.descriptors, 0),
        ] {
            match early.zip(late) {
                Some((early, late)) => self.check(
                    late <= early + allowance,
                    format!("{gauge}: {early} to {late}"),
                ),
                None => self.check(true, format!("{gauge}: not measured on this system")),
            }
        }
    }
}
