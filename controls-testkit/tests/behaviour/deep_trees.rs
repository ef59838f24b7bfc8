//! The work of stopping a tree grows with its depth, and no faster.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::support::*;

/// A clock that each reading moves on, as the work between readings moves a real one.
struct Busy(Runtime, Arc<AtomicU32>);

impl Clock for Busy {
    fn now(&self) -> Instant {
        self.0.now() + Duration::from_micros(2) * self.1.fetch_add(1, Relaxed)
    }

    fn timer(&self, at: Instant) -> Pin<Box<dyn Timer>> {
        self.0.clock().timer(at)
    }
}

#[test]
fn signs_of_life_do_not_swamp_the_stop_of_a_deep_tree() {
    const DEPTH: u32 = 6000;
    simulate_seed(0, async |w| {
        let readings = Arc::new(AtomicU32::new(0));
        let clock = Busy(w.runtime.clone(), readings.clone());
        let runtime = Runtime::new(w.executor.clone(), clock);
        let root = (0..DEPTH).fold(Supervisor::new(runtime.clone()), |inner, _| {
            let outer = Supervisor::new(runtime.clone());
            outer.attach(Child::of("inner", inner)).unwrap();
            outer
        });
        let root = w.launch(root, []).await;
        assert_eq!(root.tree().branches().len(), DEPTH as usize + 1);

        let before = readings.load(Relaxed);
        assert!(root.stop(AMPLE).await.is_clean());
        let for_each_level = (readings.load(Relaxed) - before) / DEPTH;
        assert!(for_each_level < 100, "{for_each_level} readings a level");
    });
}
