//! A unit's task from one poll to the next.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{self, Poll};

use super::polling::{Body, Polling, TaskExtras};
use crate::driver::owner::UnitRef;
use crate::values::OwnerKind;

#[derive(Default)]
pub(super) struct UnitTask {
    /// `None` before the spawn and after the exit.
    pub(super) unit: Option<Arc<UnitRef>>,
    pub(super) extras: Option<Box<TaskExtras>>,
}

impl UnitTask {
    pub(super) fn poll(
        &mut self,
        mut body: Pin<&mut dyn Body>,
        cx: &mut task::Context<'_>,
    ) -> Poll<()> {
        let Some(unit) = &self.unit else {
            return Poll::Ready(());
        };
        unit.cell.is_being_polled.store(true, Ordering::Relaxed);
        let mut polling = Polling::new(unit, &mut self.extras, body.as_mut());
        if polling.follow_commands(cx).is_pending() {
            polling.suspend();
            unit.cell.is_being_polled.store(false, Ordering::Relaxed);
            return Poll::Pending;
        }
        polling.exit(false);
        self.unit = None;
        Poll::Ready(())
    }

    /// A task that has not exited is being dropped by its executor, and reports that.
    pub(super) fn dropped(&mut self, mut body: Pin<&mut dyn Body>) {
        if let Some(unit) = &self.unit {
            unit.owner.lock().log.has_lost_executor = true;
            let mut polling = Polling::new(unit, &mut self.extras, body.as_mut());
            polling.drop_futures();
            polling.close_scope();
            polling.exit(true);
        }
    }

    pub(super) fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(unit) = &self.unit else {
            return f.write_str("a unit that has exited");
        };
        let role = if unit.owner.kind == OwnerKind::Supervisor {
            "child"
        } else {
            "service"
        };
        write!(f, "{role} {:?}", unit.cell.name)
    }
}
