//! Errors as applications build them: with causes, and inside wrappers.

use std::io;

use anyhow::{Context as _, anyhow};

use crate::support::*;

const CHAIN: &str = "loading tenants: opening the file: no such disk";

fn layered() -> BoxError {
    anyhow!(io::Error::other("no such disk"))
        .context("opening the file")
        .context("loading tenants")
        .into()
}

#[derive(Debug, thiserror::Error)]
enum Wrapper {
    #[error(transparent)]
    Transparent(BoxError),
    #[error("syncing: {0}")]
    Repeats(#[source] BoxError),
}

#[test]
fn every_report_shows_the_whole_chain() {
    simulate(async |w| {
        let app = w.controller([
            Service::new("fails", |_| async { Err(layered()) }),
            w.service("probed", &[Serve]).status(|| Err(layered())),
            Service::cleanup("closes", |_| async { Err(layered()) }),
        ]);
        let check = HealthCheck::new("check", || async { Err::<(), _>(layered()).into() });
        app.register_check(check).unwrap();
        let app = w.boot(app, []).await;
        assert_eq!(app.status().await.to_string().matches(CHAIN).count(), 3);
        assert_eq!(
            w.shut_down(&app).await.to_string().matches(CHAIN).count(),
            2
        );
    });
}

#[test]
fn a_cause_that_its_wrapper_repeats_is_shown_once_and_one_inside_a_word_is_shown() {
    let shown = |error: BoxError| format!("{:#}", SharedError::from(error));
    assert_eq!(
        shown(Wrapper::Repeats(layered()).into()),
        format!("syncing: {CHAIN}")
    );
    assert_eq!(shown(permanent(layered())), CHAIN);
    assert_eq!(
        shown(anyhow!("read").context("in a thread").into()),
        "in a thread: read"
    );
    for (outer, expected) in [
        ("cannot set the timeout", "cannot set the timeout: timeout"),
        ("GET /timeout-rules", "GET /timeout-rules: timeout"),
        ("no answer (timeout)", "no answer (timeout)"),
        ("no answer: timeout", "no answer: timeout"),
    ] {
        assert_eq!(shown(anyhow!("timeout").context(outer).into()), expected);
    }
    assert_eq!(SharedError::from(layered()).to_string(), "loading tenants");
}

#[test]
fn the_error_of_a_deeply_nested_service_is_shown_once() {
    simulate_seed(0, async |w| {
        let leaf = Service::new("leaf", |_| async { Err(layered()) });
        let root = (0..60).fold(leaf, |inner, _| {
            let app = Controller::builder(w.runtime.clone())
                .stop_on_failure()
                .build();
            app.register(inner).unwrap();
            Service::of("level", app)
        });
        let outcome = w.shut_down(&w.control([root]).await).await;
        assert_eq!(outcome.to_string().matches(CHAIN).count(), 1);
    });
}

#[test]
fn a_permanent_error_is_not_restarted_whatever_wraps_it() {
    fn raised() -> anyhow::Result<()> {
        Err(Permanent::new("revoked")).context("logging in")?
    }
    let errors: [fn() -> BoxError; 7] = [
        || raised().unwrap_err().into(),
        || anyhow::Error::from(Permanent::new("revoked")).into(),
        || anyhow!(permanent("revoked")).into(),
        || anyhow!(permanent("revoked")).context("logging in").into(),
        || io::Error::other(permanent("revoked")).into(),
        || Wrapper::Transparent(permanent("revoked")).into(),
        || fsm::PublishError::Failed(permanent("revoked").into()).into(),
    ];
    for error in errors {
        simulate(async |w| {
            let child = Child::new("a", move |_| async move { Err(error()) });
            let sup = w.supervise([child.restart(retry())]).await;
            let status = status(&sup, "a");
            assert_eq!((status.state, status.restarts), (ChildState::Failed, 0));
            assert_eq!(
                format!("{:#}", status.last_error.unwrap())
                    .matches("revoked")
                    .count(),
                1
            );
        });
    }
}
