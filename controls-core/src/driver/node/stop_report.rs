//! The problems of a supervisor's stop are left to its report, and printed if nobody reads that.

use std::sync::Arc;

use tracing::Level;

use super::actions::Actions;
use super::{Locked, Machine, Node};
use crate::driver::log::{Entry, Problem};
use crate::machines::reports::StopReport;
use crate::values::BoxError;

#[derive(Default)]
pub(super) struct Readers {
    count: usize,
    /// A problem has been left to them, and none of them has read the report yet.
    has_unread: bool,
}

impl Readers {
    /// Returns whether there is anybody to leave it to.
    pub(super) fn leave_problem(&mut self) -> bool {
        self.has_unread |= self.count > 0;
        self.count > 0
    }
}

pub(in crate::driver) struct ReportReader(Arc<Node>);

impl ReportReader {
    pub(in crate::driver) fn new(node: &Arc<Node>) -> Self {
        node.lock().readers.count += 1;
        Self(node.clone())
    }

    pub(in crate::driver) async fn read(self) -> StopReport {
        self.0
            .wait_for(|locked| {
                let report = locked
                    .machine
                    .supervisor()
                    .report()
                    .filter(|_| locked.done)?;
                locked.readers.has_unread = false;
                Some(report.clone())
            })
            .await
    }
}

impl Drop for ReportReader {
    fn drop(&mut self) {
        let (mut locked, mut actions) = (self.0.lock(), Actions::default());
        locked.readers.count -= 1;
        self.0.log_unread_report(&mut locked, &mut actions);
        drop(locked);
        self.0.perform(actions);
    }
}

impl Node {
    pub(super) fn log_unread_report(&self, locked: &mut Locked, actions: &mut Actions) {
        let Machine::Supervisor(machine) = &locked.machine else {
            return;
        };
        let is_unread = locked.readers.has_unread && locked.readers.count == 0;
        if let Some(report) = machine.report().filter(|_| is_unread) {
            locked.readers.has_unread = false;
            let problem =
                Problem::new(Level::WARN, "unclean stop").error(BoxError::from(report.clone()));
            actions.log(Some(Entry::Problem(Box::new(problem))));
        }
    }
}
