//! Refusals name the unit and the rule, and change nothing.

use crate::support::*;

/// Offers a child and a service built alike, and checks the refusal that both must give.
async fn assert_refused(w: &World, child: Child, service: Service, check: impl Fn(Error)) {
    let sup = w.supervise([w.child("taken", &[Serve])]).await;
    let app = w.controller([w.service("taken", &[Serve])]);
    let id = status(&sup, "taken").id;
    check(sup.attach(child).unwrap_err());
    check(app.register(service).unwrap_err());
    app.start().unwrap();
    w.pass(0).await;
    assert_eq!((sup.health().len(), status(&sup, "taken").id), (1, id));
    assert_eq!(w.events(&[""]), ["taken start", "taken start"]);
    sup.attach(w.child("unit", &[Serve])).unwrap();
    assert_eq!(
        kinds(w.shut_down(&app).await.stops()),
        [("taken", StopKind::Clean)]
    );
}

async fn assert_name_refused(w: &World, name: &str, check: impl Fn(Error)) {
    assert_refused(
        w,
        w.child(name, &[Fail(0)]),
        w.service(name, &[Fail(0)]),
        check,
    )
    .await;
}

#[test]
fn an_empty_name_is_refused() {
    simulate(async |w| {
        assert_name_refused(w, "", |error| assert_eq!(error, Error::EmptyName)).await;
    });
}

#[test]
fn a_name_over_1024_bytes_is_refused() {
    for name in [
        "x".repeat(1025),
        "é".repeat(513),
        format!("x{}", "🦀".repeat(100_000)),
    ] {
        simulate(async |w| {
            assert_name_refused(w, &name, |error| {
                assert!(matches!(error, Error::NameTooLong { .. }));
                assert!(error.to_string().len() < 2048);
            })
            .await;
        });
    }
}

#[test]
fn a_name_in_use_is_refused() {
    simulate(async |w| {
        assert_name_refused(w, "taken", |error| {
            assert!(matches!(&error, Error::NameInUse { name } if *name == "taken"));
            assert_says(&error, "taken");
        })
        .await;
    });
}

#[test]
fn unusual_names_are_kept_exactly() {
    simulate(async |w| {
        let longest = "é".repeat(512);
        let names = [&*longest, " ", "a", "A", "a ", "a/b", "two\nlines", "\0"];
        let sup = w.supervise(names.map(|name| w.child(name, &[Serve]))).await;
        for name in names {
            assert_eq!(&*status(&sup, name).name, name);
            sup.detach(name, AMPLE).await.unwrap();
        }
    });
}

#[test]
fn a_senseless_policy_is_refused() {
    for (policy, rule) in [
        (retry().multiplier(0.99), "multiplier"),
        (retry().multiplier(-2.0), "multiplier"),
        (retry().multiplier(f64::NAN), "multiplier"),
        (retry().jitter(-0.01), "jitter"),
        (retry().jitter(1.01), "jitter"),
        (retry().jitter(f64::NAN), "jitter"),
    ] {
        simulate(async |w| {
            let child = w.child("unit", &[Serve]).restart(policy.clone());
            let service = w.service("unit", &[Serve]).restart(policy.clone());
            assert_refused(w, child, service, |error| {
                assert!(matches!(&error, Error::InvalidPolicy { name, .. } if *name == "unit"));
                assert_says(&error, "unit");
                assert_says(&error, rule);
            })
            .await;
        });
    }
}

#[test]
fn a_restart_policy_on_a_once_unit_is_refused() {
    simulate(async |w| {
        let child = Child::once("unit", w.script(&[Serve])).restart(retry());
        let service = Service::once("unit", w.script(&[Serve])).restart(retry());
        assert_refused(w, child, service, |error| {
            assert!(matches!(&error, Error::RestartOnOnce { name } if *name == "unit"));
            assert_says(&error, "unit");
        })
        .await;
    });
}

#[test]
fn detaching_an_unknown_name_is_refused_in_every_state() {
    simulate(async |w| {
        let sup = w.supervisor();
        sup.attach(w.child("a", &[Linger(1000)])).unwrap();
        let refused = async || {
            let error = sup.detach("nobody", AMPLE).await.unwrap_err();
            assert!(matches!(&error, Error::UnknownName { name } if *name == "nobody"));
            assert_says(&error, "nobody");
            assert_eq!(sup.health().len(), 1);
        };
        refused().await;
        sup.start().unwrap();
        refused().await;
        let stop = sup.stop(AMPLE);
        refused().await;
        stop.await;
        refused().await;
    });
}
