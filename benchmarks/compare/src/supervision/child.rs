//! The children that every entrant runs. They report their own starts and exits.

use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::Notify;

use crate::harness::name_length;

pub type Name = &'static str;

pub static STARTS: Countdown = Countdown::new();
pub static EXITS: Countdown = Countdown::new();

/// Decides how each run of a child goes.
pub trait Job: Copy + Send + Sync + 'static {
    /// Whether this run fails at once. If not, it idles until it is cancelled.
    fn fails(self) -> bool;
}

#[derive(Clone, Copy)]
pub struct Idle;

impl Job for Idle {
    fn fails(self) -> bool {
        false
    }
}

/// The body of a run. It is a macro because a nested future would add to each child's heap.
macro_rules! run {
    ($job:expr, $cancelled:expr, $error:expr) => {
        if $crate::supervision::child::Job::fails($job) {
            std::hint::black_box(Err($error))
        } else {
            $crate::supervision::child::STARTS.report();
            $cancelled.await;
            $crate::supervision::child::EXITS.report();
            Ok(())
        }
    };
}
pub(super) use run;

/// Reports that are still to come.
#[repr(align(128))]
pub struct Countdown {
    left: AtomicUsize,
    done: Notify,
}

impl Countdown {
    const fn new() -> Self {
        Self {
            left: AtomicUsize::new(0),
            done: Notify::const_new(),
        }
    }

    pub fn report(&self) {
        if self.left.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.done.notify_one();
        }
    }

    /// Does `work`, and waits for the `count` reports that it must cause.
    pub async fn of<T>(&self, count: usize, work: impl Future<Output = T>) -> T {
        let stray = self.left.swap(count, Ordering::AcqRel);
        assert_eq!(stray, 0, "a child reported out of turn");
        let output = work.await;
        self.done.notified().await;
        let surplus = self.left.load(Ordering::Acquire);
        assert_eq!(surplus, 0, "too many children reported");
        output
    }
}

/// Unique names of the length that the command line asks for.
pub fn names(count: usize) -> Vec<Name> {
    packed((0..count).map(name))
}

pub fn name(index: usize) -> String {
    let length = name_length();
    let digits = format!("{index:x}");
    let padding = length.checked_sub(digits.len());
    "n".repeat(padding.expect("--name-length is too short for so many children")) + &digits
}

/// Lays names side by side, so that reading them in order costs next to nothing.
pub fn packed(names: impl Iterator<Item = String>) -> Vec<Name> {
    let text: Name = names.collect::<String>().leak();
    let length = name_length();
    (0..text.len())
        .step_by(length)
        .map(|at| &text[at..at + length])
        .collect()
}

pub fn idle(names: &[Name]) -> Vec<(Name, Idle)> {
    names.iter().map(|&name| (name, Idle)).collect()
}
