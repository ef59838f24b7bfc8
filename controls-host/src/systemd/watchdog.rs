//! `WATCHDOG=1`, between `READY=1` and `STOPPING=1`, while the executor runs and liveness passes.

use std::num::NonZero;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{env, process};

use controls_core::{HealthStatus, Monitor};
use futures_lite::future::or;
use tracing::Level;

use super::socket::NotifySocket;
use crate::listing::listing;
use crate::log;

/// Keeps an absurdly short limit from making the task spin.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

/// How long systemd waits for a ping, if it wants them from this process.
pub(super) fn limit_from_env() -> Option<Duration> {
    read_limit().unwrap_or_else(|fault| {
        log::problem(
            Level::ERROR,
            format!("systemd's watchdog is not fed: {fault}"),
        );
        None
    })
}

fn read_limit() -> Result<Option<Duration>, String> {
    let Some(micros) = number::<NonZero<u64>>("WATCHDOG_USEC")? else {
        return Ok(None);
    };
    let pid = number::<NonZero<u32>>("WATCHDOG_PID")?;
    let is_ours = pid.is_none_or(|pid| pid.get() == process::id());
    Ok(is_ours.then(|| Duration::from_micros(micros.get())))
}

fn number<T: FromStr>(variable: &str) -> Result<Option<T>, String> {
    let Some(value) = env::var_os(variable).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let number = value.to_str().and_then(|text| text.trim().parse().ok());
    number
        .map(Some)
        .ok_or_else(|| format!("{variable} is {value:?}, not a positive whole number"))
}

pub(super) async fn feed(monitor: Monitor, socket: Arc<NotifySocket>, limit: Duration) {
    or(
        monitor.stopping(),
        ping_while_live(&monitor, &socket, limit),
    )
    .await;
}

async fn ping_while_live(monitor: &Monitor, socket: &NotifySocket, limit: Duration) {
    let runtime = monitor.runtime();
    socket.running().await;
    let mut was_live = true;
    loop {
        let began = runtime.now();
        let report = monitor.liveness().await;
        let is_live = report.overall_healthy;
        if was_live && !is_live {
            let failing = report.services.iter();
            let failing = failing.filter(|entry| entry.status == HealthStatus::Error);
            let names = listing(failing.map(|entry| format!("{:?}", entry.name)));
            log::problem(
                Level::ERROR,
                format!("systemd's watchdog is not fed while liveness fails for {names}"),
            );
        }
        was_live = is_live;
        // After a missed ping the next try comes sooner, so that a process that recovers is not
        // killed.
        let fed = is_live && socket.ping();
        let pause = if fed { limit / 2 } else { limit / 8 };
        runtime.sleep_until(began + pause.max(SHORTEST_PAUSE)).await;
    }
}
