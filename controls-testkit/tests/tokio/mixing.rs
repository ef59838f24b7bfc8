//! Tests that mix tokio and a simulation in a way that cannot work are told what to write.

use controls_testkit::{Child, LoneContext, Search, Sim, Supervisor, search};

use crate::{SECOND, on_tokio, panic_of};

fn supervise_tokio_code(sim: &Sim) {
    let workers = Supervisor::new(sim.runtime());
    let worker = Child::new("worker", |_| async {
        tokio::time::sleep(SECOND).await;
        Ok(())
    });
    workers.attach(worker).unwrap();
    workers.start().unwrap();
    sim.advance(SECOND);
}

#[test]
fn tokio_code_on_a_plain_sim_is_sent_to_on_tokio() {
    let messages = [
        panic_of(|| supervise_tokio_code(&Sim::new(1))),
        panic_of(|| Sim::new(1).block_on(async { drop(tokio::spawn(async {})) })),
        panic_of(|| _ = search(supervise_tokio_code)),
        panic_of(|| _ = Search::new().allow_panics().run(supervise_tokio_code)),
        panic_of(|| _ = search(|_| drop(controls_tokio::runtime()))),
    ];
    for message in messages {
        assert_eq!(
            message.matches("`Search::new().on_tokio()`").count(),
            1,
            "{message}"
        );
    }
}

#[tokio::test]
async fn a_sim_inside_a_tokio_test_is_sent_to_a_plain_test() {
    let messages = [
        panic_of(|| supervise_tokio_code(&Sim::new(1))),
        panic_of(|| drop(Sim::on_tokio(1))),
        panic_of(|| _ = search(supervise_tokio_code)),
        panic_of(|| _ = on_tokio().run(supervise_tokio_code)),
    ];
    for message in messages {
        assert!(message.contains("Write a `#[test]`"), "{message}");
    }
}

#[tokio::test]
async fn a_lone_context_works_inside_a_tokio_test() {
    assert!(
        !LoneContext::new(controls_tokio::runtime())
            .context()
            .is_cancelled()
    );
}
