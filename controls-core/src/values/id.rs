use std::fmt;

/// Identifies one attach or registration within its owner. A namesake attached later has another.
///
/// Ids order as their units were attached.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(Rust, packed(4))]
pub struct UnitId {
    /// Never reused, so it is also the generation of the slot.
    pub(crate) serial: u64,
    pub(crate) slot: u32,
}

impl fmt::Display for UnitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", { self.serial })
    }
}

impl fmt::Debug for UnitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "UnitId({self})")
    }
}
