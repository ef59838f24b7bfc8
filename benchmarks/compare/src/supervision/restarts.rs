//! The row in which every run fails at once. It gives nanoseconds a restart.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::child::{self, Job};
use super::fleet::Fleet;
use super::timing;

/// A span of time and not a count, since the entrants' rates differ a thousandfold.
const WINDOW: Duration = Duration::from_millis(250);

static FAILING: AtomicBool = AtomicBool::new(true);

/// One child's failed runs, on a cache line of their own.
#[derive(Default)]
#[repr(align(128))]
struct Failures(AtomicU64);

#[derive(Clone, Copy)]
struct Failing(&'static Failures);

impl Job for Failing {
    fn fails(self) -> bool {
        // A child's runs never overlap, so the count needs no locked instruction.
        let Failures(count) = self.0;
        count.store(count.load(Relaxed) + 1, Relaxed);
        FAILING.load(Relaxed)
    }
}

pub async fn restart<F: Fleet>(size: usize) -> f64 {
    let counts: &[Failures] = Vec::from_iter((0..size).map(|_| Failures::default())).leak();
    let children: Vec<_> = child::names(size)
        .into_iter()
        .zip(counts.iter().map(Failing))
        .collect();
    // A thread, so that an entrant that is slow to yield cannot stretch the window.
    let watcher = thread::spawn(|| watch(counts));
    let mut fleet = timing::start::<F>(&children).await;
    timing::stop(&mut *fleet, size).await;
    watcher.join().expect("the watcher saw restarts")
}

/// Counts the restarts in a window that opens once every child has restarted, then ends the failures.
fn watch(counts: &[Failures]) -> f64 {
    for count in counts {
        while count.0.load(Relaxed) < 2 {
            thread::sleep(Duration::from_millis(1));
        }
    }
    let total = || counts.iter().map(|each| each.0.load(Relaxed)).sum::<u64>();
    let (began, before) = (Instant::now(), total());
    thread::sleep(WINDOW);
    let (took, restarts) = (began.elapsed(), total() - before);
    FAILING.store(false, Relaxed);
    assert!(restarts > 0, "no child restarted");
    took.as_nanos() as f64 / restarts as f64
}
