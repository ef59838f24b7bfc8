use super::*;
use crate::support::SHORT;

/// The program does what makes it ready only once the file `$go` exists.
fn assert_ready_only_after(action: &str, with: impl Fn(Program, std::path::PathBuf) -> Program) {
    on_each_executor(async |pool, runtime| {
        let folder = tempfile::tempdir().unwrap();
        let go = folder.path().join("go");
        let script = format!(
            "go={go:?}; echo starting; until [ -e $go ]; do sleep 0.01; done; {action}; exec sleep 1000"
        );
        pool.attach(Child::of("p", with(shell(script), go.clone())))
            .unwrap();
        runtime.sleep(SHORT).await;
        assert!(!pool.child("p").unwrap().ready);
        std::fs::write(go, "").unwrap();
        pool.unit_ready("p").await.unwrap();
    });
}

#[test]
fn a_line_on_either_output_makes_it_ready() {
    for action in ["echo now listening", "echo listening on 80 >&2"] {
        assert_ready_only_after(action, |program, _| program.ready_on_line("listening"));
    }
}

#[test]
fn a_notification_makes_it_ready() {
    let notify = r#"perl -MSocket -e 'socket(S, AF_UNIX, SOCK_DGRAM, 0);
        send(S, $_, 0, pack_sockaddr_un($ENV{NOTIFY_SOCKET})) for "STATUS=up\nREADY=1"'"#;
    assert_ready_only_after(notify, |program, _| program.ready_on_notify());
}

#[test]
fn a_check_makes_it_ready() {
    assert_ready_only_after("touch $go.done", |program, go| {
        program.ready_on_check(move || {
            let found = std::fs::metadata(go.with_extension("done"));
            async { Ok(found.map(drop)?) }
        })
    });
}

#[test]
fn a_line_that_could_never_be_seen_is_refused() {
    on_each_executor(async |pool, _| {
        let program = shell("echo up").ready_on_line("up").inherit_output();
        pool.attach(Child::of("p", program)).unwrap();
        let error = pool.unit_ready("p").await.unwrap_err();
        assert!(error.to_string().contains("inherit_output"), "{error}");
    });
}
