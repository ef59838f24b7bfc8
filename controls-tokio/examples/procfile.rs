//! Runs real programs in dependency order, restarts one that is killed, runs a scheduled job, and
//! leaves nothing behind.

#[cfg(unix)]
#[tokio::main]
async fn main() -> Result<controls_tokio::Outcome, controls_tokio::BoxError> {
    use std::process::Command;
    use std::sync::Arc;
    use std::time::Duration;

    use controls_tokio::{Controller, Program, RestartPolicy, Schedule, Service, UnixSignal};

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

    // The first of six fields is the second. A real backup would say "30 2 * * *".
    let schedule = Schedule::cron("*/2 * * * * *", "Europe/Berlin")?;
    let backed_up = Arc::new(tokio::sync::Notify::new());
    let notice = backed_up.clone();
    let backup = Service::scheduled("backup", schedule, move |_| {
        let notice = notice.clone();
        async move {
            tracing::info!("backing up the database");
            notice.notify_one();
            Ok(())
        }
    });
    app.register(backup.depends_on("database"))?;

    let operator = async {
        app.ready().await?;
        web.signal(UnixSignal::SIGKILL)?;
        while app.service("web").is_some_and(|web| web.restarts == 0) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        app.unit_ready("web").await?;
        backed_up.notified().await;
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
