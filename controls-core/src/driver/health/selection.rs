use crate::driver::owner::Owner;
use crate::machines::health::ReportKind;
use crate::values::{Name, OwnerKind};

/// Which entries a report is to have, by their indexes. By default it has all.
#[derive(Default)]
pub(in crate::driver) struct Selection {
    services: Vec<bool>,
    checks: Vec<bool>,
}

impl Selection {
    /// Asks `include` about each entry that a report of this kind has, in the report's order.
    pub(in crate::driver) fn new(
        owner: &Owner,
        kind: ReportKind,
        mut include: impl FnMut(&Name) -> bool,
    ) -> Self {
        let mut locked = owner.lock();
        if locked.machine.kind() == OwnerKind::Supervisor {
            return Self::default();
        }
        let services = locked.machine.units().health();
        let checks = locked.machine.checks().iter();
        let checks: Vec<_> = checks
            .map(|check| {
                kind.includes(check.settings().kind)
                    .then(|| check.name().clone())
            })
            .collect();
        drop(locked);
        Self {
            services: services
                .iter()
                .map(|service| include(&service.name))
                .collect(),
            checks: checks
                .iter()
                .map(|name| name.as_ref().is_none_or(&mut include))
                .collect(),
        }
    }

    pub(super) fn has_service(&self, index: usize) -> bool {
        self.services.get(index) != Some(&false)
    }

    pub(super) fn has_check(&self, index: usize) -> bool {
        self.checks.get(index) != Some(&false)
    }

    pub(super) fn is_whole(&self) -> bool {
        !self.services.contains(&false) && !self.checks.contains(&false)
    }
}
