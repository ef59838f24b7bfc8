//! The line that `systemctl status` shows. Any local user can read it, so it holds no error text
//! but what the application gives to `Reload::fail`.

use controls_core::{ChildState, ChildStatus, Tree};

use crate::listing::listing;
use crate::reload::tracker::Progress;

/// The longest status, in bytes. systemd accepts 4,096 in a whole datagram.
const LIMIT: usize = 1024;

#[derive(Clone, Copy)]
pub(super) enum Phase {
    Starting,
    Running,
    Stopping,
    Stopped,
}

pub(super) fn line(phase: Phase, tree: &Tree, reload: Option<&Progress>) -> String {
    type Filter = fn(&ChildStatus) -> bool;
    let (word, heading, is_listed): (_, _, Filter) = match phase {
        Phase::Starting => ("starting", "waiting for", |service| !service.ready),
        Phase::Running => ("running", "not ready:", |service| !service.ready),
        Phase::Stopping => ("stopping", "waiting for", |service| {
            service.state == ChildState::Stopping
        }),
        Phase::Stopped => ("stopped", "in trouble:", |service| service.in_trouble),
    };
    let services = tree.branches().iter().take(1);
    let services = services.flat_map(|root| root.units.iter());
    let listed = listing(services.filter(is_listed).map(|service| describe(&service)));
    let mut line = match (phase, reload) {
        (Phase::Running, Some(reload)) if !reload.is_done => "reloading".into(),
        (
            Phase::Running,
            Some(Progress {
                failure: Some(failure),
                ..
            }),
        ) => {
            format!("{word}; reload failed: {failure:?}")
        }
        _ => word.to_owned(),
    };
    if !listed.is_empty() {
        line += &format!("; {heading} {listed}");
    }
    bounded(line)
}

/// `Debug` escapes newlines, which would begin another assignment, and NULs, for which systemd
/// drops the datagram.
fn describe(service: &ChildStatus) -> String {
    let ChildStatus { name, state, .. } = service;
    match &service.detail {
        Some(detail) => format!("{name:?} ({state}, {detail:?})"),
        None => format!("{name:?} ({state})"),
    }
}

fn bounded(mut line: String) -> String {
    const CUT: &str = "...";
    if line.len() > LIMIT {
        let end = (0..=LIMIT - CUT.len()).rfind(|&end| line.is_char_boundary(end));
        line.replace_range(end.unwrap_or(0).., CUT);
    }
    line
}
