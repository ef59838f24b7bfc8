//! Standard error, at a limited rate.

use std::panic::catch_unwind;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fmt, thread};

use tracing::Level;

/// Queues a call for a helper thread. Lines are written there, since standard error can block.
type Submit = fn(Level, Box<dyn FnOnce() + Send>);

const MAX_LINES: usize = 10;
const PERIOD: Duration = Duration::from_secs(10);

/// How many lines were printed or skipped in this period. Warnings and errors are counted apart, so
/// that a crash loop's warnings cannot crowd out the error that ends it.
static WARNINGS: AtomicUsize = AtomicUsize::new(0);
static ERRORS: AtomicUsize = AtomicUsize::new(0);

fn attempted(level: Level) -> &'static AtomicUsize {
    if level == Level::ERROR {
        &ERRORS
    } else {
        &WARNINGS
    }
}

pub(super) fn has_room(level: Level) -> bool {
    attempted(level).load(Relaxed) < MAX_LINES
}

pub(super) fn print(level: Level, problem: &dyn fmt::Display, submit: Submit) {
    let earlier = attempted(level).fetch_add(1, Relaxed);
    if earlier == 0 {
        // A thread ends the period, so that a crash loop need not read the clock.
        let timer = thread::Builder::new().name("controls-stderr".into());
        _ = timer.spawn(move || {
            thread::sleep(PERIOD);
            report_skipped(level, attempted(level).swap(0, Relaxed), submit);
        });
    }
    if earlier < MAX_LINES {
        write(level, format!("{problem}"), submit);
    }
    if earlier + 1 == MAX_LINES && level != Level::ERROR {
        write(
            level,
            format!("further warnings are left out for up to {PERIOD:?}"),
            submit,
        );
    }
}

/// Prints now how many errors were left out, since the process may exit before the period ends.
pub(super) fn print_skipped(submit: Submit) {
    report_skipped(Level::ERROR, ERRORS.fetch_min(MAX_LINES, Relaxed), submit);
}

fn report_skipped(level: Level, attempted: usize, submit: Submit) {
    if level == Level::ERROR && attempted > MAX_LINES {
        write(
            level,
            format!(
                "{} more errors were left out; a tracing subscriber gets them all",
                attempted - MAX_LINES
            ),
            submit,
        );
    }
}

fn write(level: Level, line: String, submit: Submit) {
    // The macro, unlike `io::stderr`, writes where a test harness can capture it.
    submit(
        level,
        Box::new(move || _ = catch_unwind(|| eprintln!("controls: {line}"))),
    );
}
