use core::fmt;

/// Identifies one attach or registration. A unit of the same name has another, in this owner or any other.
///
/// Ids order as their units were attached.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(Rust, packed(4))]
pub struct UnitId {
    /// Never reused, so it is also the generation of the slot. Its high bits tell owners apart.
    pub(crate) serial: u64,
    pub(crate) slot: u32,
}

const COUNT_BITS: u32 = 40;

impl UnitId {
    /// Where an owner starts to count, so that an id from another owner matches none of its own.
    pub(crate) fn first_serial(seed: u64) -> u64 {
        ((seed >> (COUNT_BITS + 1)) << COUNT_BITS) + 1
    }
}

impl fmt::Display for UnitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.serial % (1 << COUNT_BITS))
    }
}

impl fmt::Debug for UnitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "UnitId({self})")
    }
}
