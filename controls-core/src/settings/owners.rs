//! A controller's and a supervisor's settings from a file.

use super::table::{Read, Setting, optional};
use crate::machines::{ControllerSettings, SupervisorSettings};

use crate::{Error, StopOrder};

pub(super) fn controller(mut setting: Setting) -> Read<ControllerSettings> {
    let [shutdown, drain, start, on_failure, order] = setting.table([
        "shutdown_timeout",
        "drain_delay",
        "start_timeout",
        "stop_on_failure",
        "stop_order",
    ])?;
    let default = ControllerSettings::default();
    Ok(ControllerSettings {
        shutdown_timeout: optional(&shutdown, Setting::duration)?
            .unwrap_or(default.shutdown_timeout),
        drain_delay: optional(&drain, drain_delay)?.unwrap_or(default.drain_delay),
        start_timeout: optional(&start, Setting::nonzero_duration)?
            .unwrap_or(default.start_timeout),
        stop_on_failure: optional(&on_failure, Setting::flag)?.unwrap_or(default.stop_on_failure),
        stop_order: optional(&order, stop_order)?.unwrap_or(default.stop_order),
    })
}

pub(super) fn supervisor(mut setting: Setting) -> Read<SupervisorSettings> {
    let [shutdown, limit, restarts, running] = setting.table([
        "shutdown_timeout",
        "start_limit",
        "restart_limit",
        "max_running",
    ])?;
    let default = SupervisorSettings::default();
    Ok(SupervisorSettings {
        shutdown_timeout: optional(&shutdown, Setting::duration)?
            .unwrap_or(default.shutdown_timeout),
        start_limit: limit.map(start_limit).transpose()?,
        restart_limit: restarts.map(restart_limit).transpose()?,
        max_running: optional(&running, max_running)?,
    })
}

fn restart_limit(mut limit: Setting) -> Read<(u32, core::time::Duration)> {
    let [restarts, per] = limit.pair(["restarts", "per"])?;
    let restart_limit = (restarts.count()?, per.duration()?);
    check(&limit, |settings| {
        settings.restart_limit = Some(restart_limit)
    })?;
    Ok(restart_limit)
}

fn max_running(limit: &Setting) -> Read<u32> {
    let count = limit.count()?;
    check(limit, |settings| settings.max_running = Some(count))?;
    Ok(count)
}

/// Holds one setting to the rules for settings from code.
fn check(setting: &Setting, set: impl FnOnce(&mut SupervisorSettings)) -> Read<()> {
    let mut settings = SupervisorSettings::default();
    set(&mut settings);
    match settings.validate() {
        Err(Error::InvalidSetting { rule }) => Err(setting.refuse(rule)),
        _ => Ok(()),
    }
}

fn start_limit(mut limit: Setting) -> Read<(u32, core::time::Duration)> {
    let [starts, per] = limit.pair(["starts", "per"])?;
    let start_limit = (starts.count()?, per.duration()?);
    check(&limit, |settings| settings.start_limit = Some(start_limit))?;
    Ok(start_limit)
}

/// Whoever writes "never" here wants no delay, and would get an endless one.
fn drain_delay(delay: &Setting) -> Read<core::time::Duration> {
    if delay.is("never") {
        return Err(delay.refuse("with \"never\" no shutdown would end; write \"0s\" for no delay"));
    }
    delay.duration()
}

fn stop_order(order: &Setting) -> Read<StopOrder> {
    order.one_of(&[
        ("reverse", StopOrder::Reverse),
        ("dependencies", StopOrder::Dependencies),
    ])
}
