//! Aborting and abandoning. A loaded machine may turn an abort into an abandonment, so these tests
//! accept either, and check that the value is dropped.

use std::sync::{Arc, mpsc};

use crate::support::*;

#[test]
fn an_abort_drops_the_run() {
    on_each_executor(1, async |runtime| {
        let (sup, held) = (started(&runtime), Arc::new(()));
        attach_hung(&sup, "a", held.clone()).await;
        let began = runtime.now();
        let Err(Error::DetachTimeout { name_free, .. }) = sup.detach("a", BRIEF).await else {
            panic!("the detach did not time out")
        };
        assert!(runtime.now() - began >= BRIEF);
        assert!(!name_free || Arc::strong_count(&held) == 1);
        eventually(|| Arc::strong_count(&held) == 1 && sup.child("a").is_none());
    });
}

#[test]
fn an_abort_reaches_a_nested_run() {
    on_each_executor(2, async |runtime| {
        let (root, inner, held) = (started(&runtime), started(&runtime), Arc::new(()));
        attach_hung(&inner, "leaf", held.clone()).await;
        root.attach(Child::of("inner", inner.clone())).unwrap();
        assert!(!root.stop(BRIEF).await.is_clean());
        eventually(|| Arc::strong_count(&held) == 1 && inner.state() == State::Stopped);
    });
}

#[test]
fn a_destructor_that_panics_during_an_abort_spares_the_process_and_the_executor() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("bomb");
        }
    }
    on_each_executor(1, async |runtime| {
        let sup = started(&runtime);
        attach_hung(&sup, "a", Bomb).await;
        sup.detach("a", BRIEF).await.unwrap_err();
        eventually(|| sup.child("a").is_none());
        sup.attach(Child::new("a", serve)).unwrap();
        assert!(sup.stop(AMPLE).await.is_clean());
    });
}

#[test]
fn a_stuck_thread_is_abandoned_and_holds_its_name_until_it_returns() {
    on_each_executor(2, async |runtime| {
        let sup = started(&runtime);
        let ((stuck, is_stuck), (release, released)) = (oneshot::channel(), mpsc::channel::<()>());
        let run = move |_| async move {
            stuck.send(()).unwrap();
            Ok(released.recv()?)
        };
        sup.attach(Child::once("a", run)).unwrap();
        is_stuck.await.unwrap();
        let result = sup.detach("a", BRIEF).await;
        assert!(matches!(
            result,
            Err(Error::DetachTimeout {
                name_free: false,
                ..
            })
        ));
        assert_eq!(sup.child("a").unwrap().state, ChildState::Abandoned);
        assert!(matches!(
            sup.attach(Child::new("a", serve)),
            Err(Error::NameInUse { .. })
        ));
        release.send(()).unwrap();
        eventually(|| sup.attach(Child::new("a", serve)).is_ok());
        assert!(sup.stop(AMPLE).await.is_clean());
    });
}
