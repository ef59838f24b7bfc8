//! One worker for each tenant in the file, and the two services that look after them.

use std::time::Duration;

use controls_tokio::{BoxError, Child, Reconciled, Reloads, RestartPolicy, Service, Supervisor};
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::spawn_blocking;

use crate::config::{Tenant, TenantsFile};
use crate::pool::Pool;

const STOP_BUDGET: Duration = Duration::from_secs(5);
const PING_PERIOD: Duration = Duration::from_millis(50);
/// Long, to spare an upstream that is down. The outage watch cuts it short.
const RESTART: RestartPolicy =
    RestartPolicy::on_failure().backoff(Duration::from_secs(120), Duration::from_secs(600));

/// What a reload changed, or why it changed nothing.
pub(crate) type Report = Result<Reconciled, String>;

#[derive(Clone)]
pub(crate) struct Tenants {
    pub(crate) file: TenantsFile,
    pub(crate) workers: Supervisor,
    pub(crate) pool: Pool,
}

impl Tenants {
    /// Makes the workers match the file. If the file is at fault, nothing changes.
    pub(crate) async fn load(&self) -> Result<Reconciled, BoxError> {
        let file = self.file.clone();
        let config = spawn_blocking(move || file.read()).await??;
        let wanted = config
            .iter()
            .map(|(name, tenant)| self.worker(name, *tenant));
        let reconciled = self.workers.reconcile(wanted, STOP_BUDGET).await?;
        println!("gateway: {reconciled}");
        Ok(reconciled)
    }

    fn worker(&self, name: &str, tenant: Tenant) -> Child {
        let pool = self.pool.clone();
        let period = Duration::from_millis(tenant.every_ms.get());
        let worker = Child::every(name, period, move |cx| {
            let pool = pool.clone();
            async move {
                let request = format!("{} {}", cx.name(), tenant.quota);
                let answer = cx.until_cancelled(pool.call(&request)).await;
                answer.unwrap_or(Ok(()))
            }
        });
        worker.revision(tenant.revision()).restart(RESTART)
    }

    /// Loads the file again at each SIGHUP.
    pub(crate) fn reloader(
        self,
        mut reloads: Reloads,
        reports: UnboundedSender<Report>,
    ) -> Service {
        Service::once("reloader", |cx| async move {
            while let Some(reload) = cx.until_cancelled(reloads.recv()).await {
                let report = self.load().await.map_err(|error| error.to_string());
                if let Err(message) = &report {
                    println!("gateway: nothing changed: {message}");
                    reload.fail(message);
                }
                _ = reports.send(report);
            }
            Ok(())
        })
    }

    /// Pings the upstream, and ends every backoff when it answers again after an outage.
    pub(crate) fn outage_watch(self) -> Service {
        Service::once("outage-watch", |cx| async move {
            let mut was_up = true;
            while let Some(answer) = cx.until_cancelled(self.pool.call("ping")).await {
                match &answer {
                    Err(error) if was_up => println!("gateway: the upstream is down: {error}"),
                    Ok(()) if !was_up => {
                        println!("gateway: the upstream is back");
                        self.workers.retry_all_now();
                    }
                    _ => {}
                }
                was_up = answer.is_ok();
                cx.until_cancelled(cx.sleep(PING_PERIOD)).await;
            }
            Ok(())
        })
    }
}
