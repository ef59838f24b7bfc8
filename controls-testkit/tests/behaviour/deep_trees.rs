//! The limit on nesting.

use crate::support::*;

/// An unstarted supervisor with `depth` others nested beneath it, and `leaf` in the innermost.
fn chain(w: &World, depth: usize, leaf: Child) -> Supervisor {
    let innermost = w.supervisor();
    innermost.attach(leaf).unwrap();
    (0..depth).fold(innermost, |inner, _| {
        let outer = w.supervisor();
        outer.attach(Child::of("inner", inner)).unwrap();
        outer
    })
}

#[test]
fn a_tree_at_the_limit_runs_reports_and_stops() {
    simulate_seed(0, async |w| {
        let root = chain(w, Path::MAX_DEPTH, w.child("leaf", &[Fail(10)]));
        let root = w.launch(root, []).await;
        w.pass(10).await;
        assert!(status(&root, "inner").trouble_beneath);
        assert!(root.stop(AMPLE).await.is_clean());
    });
}

#[test]
fn an_owner_past_the_limit_is_refused_with_the_cause() {
    simulate_seed(0, async |w| {
        let root = w
            .launch(chain(w, 10_000, w.child("leaf", &[Serve])), [])
            .await;
        w.pass(10).await;
        let deepest = root.tree().iter().last().unwrap();
        assert_eq!(deepest.owner.depth(), Path::MAX_DEPTH);
        assert_says(&deepest.status.last_error.unwrap(), "at most 256 deep");
        assert_eq!(w.count("leaf start"), 0);
    });
}

#[test]
fn a_running_tree_is_refused_by_its_whole_depth() {
    simulate_seed(0, async |w| {
        let full = w
            .launch(chain(w, Path::MAX_DEPTH, w.child("leaf", &[Serve])), [])
            .await;
        let root = w.supervise([Child::of("full", full.clone())]).await;
        assert!(status(&root, "full").last_error.unwrap().is::<Error>());
        assert_eq!(full.state(), State::Stopped);
    });
}

#[test]
fn a_long_chain_that_never_started_is_dropped_without_recursion() {
    for is_closed in [false, true] {
        simulate_seed(0, async |w| {
            let root = chain(w, 10_000, w.child("leaf", &[Serve]));
            if is_closed {
                w.executor.close();
            }
            drop(root);
            w.pass(0).await;
            assert_eq!(w.holders(), 0);
        });
    }
}
