//! Plays the operator, and fails unless the gateway does just what each step should make it do.

use std::fs;
use std::num::NonZero;
use std::time::Duration;

use controls_tokio::{BoxError, ChildState, RunResult, Service, Supervisor};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep, timeout};

use crate::config::{Config, Tenant, TenantsFile};
use crate::starts::Starts;
use crate::tenants::Report;
use crate::upstream::Upstream;

/// Shorter than a backoff, so only `retry_all_now` can bring the tenants back in time.
const PATIENCE: Duration = Duration::from_secs(60);
const CALLS_A_SECOND: u64 = 20_000;

pub(crate) fn first_config(count: u32) -> Config {
    let every_ms = (u64::from(count) * 1000 / CALLS_A_SECOND).max(500);
    let tenant = Tenant {
        quota: 100,
        every_ms: NonZero::new(every_ms).expect("it is at least 500"),
    };
    (0..count)
        .map(|n| (format!("tenant-{n}"), tenant))
        .collect()
}

pub(crate) struct Drill {
    pub(crate) file: TenantsFile,
    /// What should be running.
    pub(crate) config: Config,
    pub(crate) workers: Supervisor,
    pub(crate) upstream: Upstream,
    pub(crate) starts: Starts,
    pub(crate) reports: UnboundedReceiver<Report>,
}

impl Drill {
    pub(crate) fn service(self) -> Service {
        Service::once("drill", |cx| async move {
            if let Some(result) = cx.until_cancelled(timeout(PATIENCE, self.run())).await {
                result.map_err(|_| format!("not done after {PATIENCE:?}"))??;
                cx.request_shutdown();
                cx.cancelled().await;
            }
            Ok(())
        })
    }

    async fn run(mut self) -> RunResult {
        println!("1. {} tenants start", self.config.len());
        self.wait_until(Self::all_are_served).await;
        self.starts.expect(self.config.keys().collect(), vec![])?;
        self.change_the_file().await?;
        self.break_the_file().await?;
        self.have_an_outage().await?;
        self.starts.check_limit()
    }

    async fn change_the_file(&mut self) -> RunResult {
        let names = || self.config.keys().cloned();
        let changed: Vec<_> = names().step_by(100).collect();
        let removed: Vec<_> = names().skip(1).step_by(500).collect();
        let added: Vec<_> = removed.iter().map(|name| format!("new-{name}")).collect();
        println!(
            "2. The file changes: {} quotas go up, {} tenants leave and {} join",
            changed.len(),
            removed.len(),
            added.len()
        );
        for tenant in self.config.values_mut().step_by(100) {
            tenant.quota *= 2;
        }
        for (old, new) in removed.iter().zip(&added) {
            let tenant = self.config.remove(old);
            self.config
                .extend(tenant.map(|tenant| (new.clone(), tenant)));
        }
        self.file.write(&self.config)?;
        if !self.reload().await??.is_clean() {
            return Err("a worker did not stop cleanly".into());
        }
        self.wait_until(Self::all_are_served).await;
        self.starts.expect(
            changed.iter().chain(&added).collect(),
            changed.iter().chain(&removed).collect(),
        )
    }

    async fn break_the_file(&mut self) -> RunResult {
        let good = fs::read_to_string(&self.file.0)?;
        // The valid changes above the fault must not be applied either.
        let edited = good.replace("quota = 200", "quota = 300");
        let (above, below) = edited.rsplit_once("quota = 100").ok_or("no quota")?;
        let line = above.lines().count() + 1;
        println!("3. The file changes again, with a mistake in line {line}");
        let broken = format!("{above}quota = \"plenty\"{below}");
        self.file.write_text(&broken)?;
        match self.reload().await? {
            Err(message) if message.contains(&format!("line {line}:")) => {}
            Err(message) => return Err(format!("line {line} is not named in: {message}").into()),
            Ok(reconciled) => return Err(format!("the file was accepted: {reconciled}").into()),
        }
        self.file.write_text(&good)?;
        self.wait_until(Self::all_are_served).await;
        self.starts.expect(vec![], vec![])
    }

    async fn have_an_outage(&mut self) -> RunResult {
        println!("4. The upstream goes down");
        self.upstream.set_up(false);
        self.wait_until(|drill| drill.all_are(ChildState::Backoff))
            .await;
        println!("5. The upstream comes back");
        self.upstream.set_up(true);
        self.wait_until(Self::all_are_served).await;
        self.starts.expect(self.config.keys().collect(), vec![])
    }

    async fn reload(&mut self) -> Result<Report, BoxError> {
        send_sighup()?;
        loop {
            match self.reports.recv().await.ok_or("the reloader is gone")? {
                // Someone else's SIGHUP, from before the file was written.
                Ok(report) if report.added.is_empty() && report.replaced.is_empty() => {}
                report => return Ok(report),
            }
        }
    }

    fn all_are(&self, state: ChildState) -> bool {
        let counts = self.workers.counts();
        counts.total() == self.config.len() && counts.of(state) == counts.total()
    }

    /// Whether each tenant is running, and has called the upstream with the quota that it should have.
    fn all_are_served(&self) -> bool {
        self.all_are(ChildState::Running) && {
            let served = self.upstream.served();
            let mut tenants = self.config.iter();
            tenants.all(|(name, tenant)| served.quotas.get(name) == Some(&tenant.quota))
        }
    }

    async fn wait_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        for turn in 1_u32.. {
            sleep(Duration::from_millis(100)).await;
            if is_done(self) {
                break;
            }
            if turn % 5 == 0 {
                self.show_progress();
            }
        }
        self.show_progress();
    }

    fn show_progress(&self) {
        let counts = self.workers.counts();
        let [pending, running, backoff] = [
            ChildState::Pending,
            ChildState::Running,
            ChildState::Backoff,
        ]
        .map(|state| counts.of(state));
        let calls = self.upstream.served().calls;
        println!(
            "  {pending:>6} pending {running:>6} running {backoff:>6} in backoff {calls:>7} calls served"
        );
    }
}

#[cfg(unix)]
fn send_sighup() -> RunResult {
    use rustix::process::{Signal, getpid, kill_process};
    Ok(kill_process(getpid(), Signal::HUP)?)
}

#[cfg(not(unix))]
fn send_sighup() -> RunResult {
    Err("a reload takes SIGHUP, which this system does not have".into())
}
