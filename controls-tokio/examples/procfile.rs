//! Runs real programs in dependency order, restarts one that is killed, and leaves nothing behind.

#[cfg(unix)]
#[tokio::main]
async fn main() -> Result<controls_tokio::Outcome, controls_tokio::BoxError> {
    use std::process::Command;
    use std::sync::Arc;
    use std::time::Duration;

    use controls_tokio::{Controller, Program, RestartPolicy, Service, UnixSignal};

    fn shell(script: &'static str) -> Program {
        Program::new(move || {
            let mut command = Command::new("sh");
            command.args(["-c", script]);
            command
        })
    }

    tracing_subscriber::fmt().with_target(false).init();
    let database =
        shell("sleep 0.2; echo accepting connections; sleep 1000").ready_on_line("accepting");
    let web = Arc::new(shell("sleep 1000 & echo listening; wait").ready_on_line("listening"));

    let app = Controller::new(controls_tokio::runtime());
    app.register(Service::of("database", database))?;
    app.register(
        Service::of("web", web.clone())
            .depends_on("database")
            .restart(RestartPolicy::on_failure()),
    )?;

    let operator = async {
        app.ready().await?;
        web.signal(UnixSignal::SIGKILL)?;
        while app.service("web").is_some_and(|web| web.restarts == 0) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        app.unit_ready("web").await?;
        app.stop();
        Ok::<(), controls_tokio::BoxError>(())
    };
    let (outcome, operated) = tokio::join!(controls_tokio::run(app.clone()), operator);
    println!("{outcome}");
    operated.map(|()| outcome)
}

#[cfg(not(unix))]
fn main() {
    println!("This example needs a Unix shell.");
}
