//! A record of the runs that began and the workers that were stopped, for the drill to check.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use controls_tokio::{EventKind, Instant, Name, RunResult, Supervisor};

#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub(crate) starts: u32,
    pub(crate) per: Duration,
}

pub(crate) struct Starts {
    limit: Limit,
    started: Receiver<(Instant, Name)>,
    cancelled: Receiver<Name>,
    times: Vec<Instant>,
}

impl Starts {
    /// Observes, since a queue of events would miss some when it is full.
    pub(crate) fn record(workers: &Supervisor, limit: Limit) -> Self {
        let (on_start, started) = mpsc::channel();
        let (on_cancel, cancelled) = mpsc::channel();
        workers.monitor().observe(move |event| match event.kind {
            EventKind::Started { .. } => _ = on_start.send((event.at, event.name.clone())),
            EventKind::Cancelled { .. } => _ = on_cancel.send(event.name.clone()),
            _ => {}
        });
        Self {
            limit,
            started,
            cancelled,
            times: Vec::new(),
        }
    }

    /// Checks that, since the last call, just these began and were stopped, once each.
    pub(crate) fn expect(&mut self, started: Vec<&String>, stopped: Vec<&String>) -> RunResult {
        let (times, names): (Vec<_>, _) = self.started.try_iter().unzip();
        self.times.extend(times);
        compare("started", names, started)?;
        compare("stopped", self.cancelled.try_iter().collect(), stopped)
    }

    /// Checks every sliding period up to the last [`expect`](Self::expect).
    pub(crate) fn check_limit(&mut self) -> RunResult {
        let Limit { starts, per } = self.limit;
        self.times.sort();
        let from = |first: usize| {
            let later = &self.times[first..];
            later.partition_point(|at| *at - later[0] < per)
        };
        let busiest = (0..self.times.len()).map(from).max().unwrap_or(0);
        let finding = format!("{busiest} starts in the busiest {per:?}, with a limit of {starts}");
        if busiest > usize::try_from(starts)? {
            return Err(finding.into());
        }
        println!("  checked: {finding}");
        Ok(())
    }
}

fn compare(verb: &str, mut seen: Vec<Name>, mut expected: Vec<&String>) -> RunResult {
    seen.sort();
    expected.sort();
    let (count, wanted) = (seen.len(), expected.len());
    if !seen.iter().eq(expected) {
        return Err(format!("{count} workers {verb}, which are not the {wanted} expected").into());
    }
    println!("  checked: {count} {verb}, as expected");
    Ok(())
}
