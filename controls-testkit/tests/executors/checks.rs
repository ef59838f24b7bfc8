//! Health checks on real threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use crate::support::*;

#[test]
fn a_check_that_blocks_its_thread_times_out_and_takes_no_second_thread() {
    on_each_executor(2, async |runtime| {
        let (release, released) = mpsc::channel::<()>();
        let (released, runs) = (
            Arc::new(Mutex::new(released)),
            Arc::new(AtomicUsize::new(0)),
        );
        let counted = runs.clone();
        let check = HealthCheck::new("stuck", move || {
            let (released, runs) = (released.clone(), counted.clone());
            async move {
                runs.fetch_add(1, Ordering::SeqCst);
                _ = released.lock().unwrap().recv();
                CheckResult::healthy()
            }
        });
        let app = Controller::new(runtime);
        app.register(Service::new("api", serve)).unwrap();
        app.register_check(check.timeout(BRIEF)).unwrap();
        app.start().unwrap();
        app.ready().await.unwrap();
        let mut reports = 0;
        while reports < 3 {
            reports += runs.load(Ordering::SeqCst).min(1);
            assert_eq!(
                app.readiness().await.services[1].status,
                HealthStatus::Error
            );
        }
        assert!(app.liveness().await.overall_healthy);
        assert_eq!(runs.load(Ordering::SeqCst), 1);
        app.stop();
        assert!(app.wait().await.is_clean());
        drop(release);
    });
}
