//! Standard error, at a limited rate.

use std::panic::catch_unwind;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fmt, thread};

use tracing::Level;

use super::writer;

const LINES: usize = 10;
const PERIOD: Duration = Duration::from_secs(10);

/// The lines offered in this period. They are counted apart, so that a crash loop's warnings cannot
/// crowd out the error that ends it.
static WARNINGS: AtomicUsize = AtomicUsize::new(0);
static ERRORS: AtomicUsize = AtomicUsize::new(0);

#[inline]
fn offered(level: Level) -> &'static AtomicUsize {
    if level == Level::ERROR {
        &ERRORS
    } else {
        &WARNINGS
    }
}

#[inline]
pub(super) fn has_room(level: Level) -> bool {
    offered(level).load(Relaxed) < LINES
}

pub(super) fn print(level: Level, problem: &dyn fmt::Display) {
    let earlier = offered(level).fetch_add(1, Relaxed);
    if earlier == 0 {
        // A thread ends the period, so that a crash loop need not read the clock.
        let timer = thread::Builder::new().name("controls-stderr".into());
        _ = timer.spawn(move || {
            thread::sleep(PERIOD);
            report_skipped(level, offered(level).swap(0, Relaxed));
        });
    }
    if earlier < LINES {
        write(level, format!("{problem}"));
    }
    if earlier + 1 == LINES && level != Level::ERROR {
        write(
            level,
            format!("further warnings are left out for up to {PERIOD:?}"),
        );
    }
}

/// Says now how many errors were left out, since the process may not see the end of the period.
pub(super) fn print_skipped() {
    report_skipped(Level::ERROR, ERRORS.fetch_min(LINES, Relaxed));
}

fn report_skipped(level: Level, offered: usize) {
    if level == Level::ERROR && offered > LINES {
        write(
            level,
            format!(
                "{} more errors were left out; a tracing subscriber gets them all",
                offered - LINES
            ),
        );
    }
}

fn write(level: Level, line: String) {
    // The macro, unlike `io::stderr`, writes where a test harness can capture it.
    writer::submit(
        level,
        Box::new(move || _ = catch_unwind(|| eprintln!("controls: {line}"))),
    );
}
