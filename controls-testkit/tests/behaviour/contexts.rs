//! A context belongs to one run.

use crate::support::*;

#[test]
fn a_context_is_cancelled_when_its_own_run_ends() {
    for act in [Finish(500), Fail(500), Crash(500)] {
        simulate(async |w| {
            let run = w.with(move |w, cx| {
                let (observer, kept) = (w.clone(), cx.clone());
                w.runtime.spawn(async move {
                    kept.cancelled().await;
                    observer.note(format!("over {} {:?}", kept.attempt(), kept.stop_reason()));
                    observer.pass(2000).await;
                    observer.note(format!("later {} {}", kept.attempt(), kept.is_cancelled()));
                });
                w.script(&[act, Serve])(cx)
            });
            let _sup = w
                .supervise([Child::new("a", run).restart(RestartPolicy::always())])
                .await;
            w.pass(5000).await;
            assert_eq!(w.times("over 1 Some(Ended)"), [500]);
            assert_eq!(
                w.events(&["over", "later"]),
                ["over 1 Some(Ended)", "later 1 true"]
            );
            assert_eq!((w.count("a start"), w.count("a cancel")), (2, 0));
        });
    }
}

#[test]
fn until_cancelled_gives_the_value_or_none() {
    simulate(async |w| {
        let run = w.with(|w, cx| async move {
            for _ in 0..2 {
                w.note(format!(
                    "{:?}",
                    cx.until_cancelled(cx.sleep(ms(1000))).await
                ));
            }
            Ok(())
        });
        let sup = w.supervise([Child::new("a", run)]).await;
        w.pass(1500).await;
        sup.stop(AMPLE).await;
        assert_eq!(
            (w.times("Some(())"), w.times("None")),
            (vec![1000], vec![1500])
        );
    });
}
