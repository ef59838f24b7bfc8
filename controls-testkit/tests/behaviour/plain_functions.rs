//! Units made of a plain `async fn` with its own error type.

use std::io::{self, ErrorKind};

use crate::support::*;

#[test]
fn any_error_type_is_reported_with_its_causes() {
    async fn with_anyhow(_: Context, kind: ErrorKind) -> anyhow::Result<()> {
        Err(anyhow::Error::new(io::Error::from(kind)).context("reading"))
    }
    async fn with_eyre(_: Context, kind: ErrorKind) -> eyre::Result<()> {
        Err(eyre::Report::new(io::Error::from(kind)).wrap_err("reading"))
    }

    simulate(async |w| {
        let pool = w
            .watch([
                Child::with("anyhow", ErrorKind::TimedOut, with_anyhow),
                Child::with("eyre", ErrorKind::TimedOut, with_eyre),
            ])
            .await;
        for name in ["anyhow", "eyre"] {
            let error = status(&pool, name).last_error.unwrap();
            assert_eq!(format!("{error:#}"), "reading: timed out");
        }
    });
}

#[test]
fn a_cancel_that_is_passed_on_through_any_wrapper_is_a_clean_stop() {
    async fn with_anyhow(cx: Context, (): ()) -> anyhow::Result<()> {
        anyhow::Context::context(cx.cancellable(std::future::pending()).await, "waiting")
    }
    async fn with_eyre(cx: Context, (): ()) -> eyre::Result<()> {
        Ok(cx.cancellable(std::future::pending()).await?)
    }

    simulate(async |w| {
        let children = [
            Child::with("anyhow", (), with_anyhow),
            Child::with("eyre", (), with_eyre),
        ];
        let report = w.watch(children).await.stop(AMPLE).await;
        assert!(report.is_clean(), "{report}");
    });
}

#[test]
fn a_predicate_makes_an_error_permanent() {
    simulate(async |w| {
        let policy = retry().permanent_if(|error| {
            let error = error
                .source()
                .and_then(|cause| cause.downcast_ref::<io::Error>());
            error.is_some_and(|error| error.kind() == ErrorKind::PermissionDenied)
        });
        let kinds = [
            ("denied", ErrorKind::PermissionDenied),
            ("late", ErrorKind::TimedOut),
        ];
        let children = kinds.map(|(name, kind)| {
            let read =
                async |_, kind| anyhow::Context::context(Err(io::Error::from(kind)), "reading");
            Child::with(name, kind, read).restart(policy.clone())
        });
        let pool = w.watch(children).await;
        assert_eq!(status(&pool, "denied").state, ChildState::Failed);
        assert_eq!(status(&pool, "late").state, ChildState::Backoff);
    });
}

#[test]
fn a_timeout_runs_on_the_runtimes_clock() {
    simulate(async |w| {
        let run = w.with(async |w: World, cx: Context| {
            cx.timeout(ms(200), cx.sleep(ms(100))).await?;
            let late = cx.timeout(ms(200), cx.sleep(ms(300))).await.unwrap_err();
            w.note(late.to_string());
            Ok(())
        });
        let pool = w.supervise([Child::new("a", run)]).await;
        pool.unit_ended("a").await.unwrap();
        assert_eq!((w.now(), w.events(&["200ms"]).len()), (300, 1));
    });
}
