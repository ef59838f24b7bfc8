use alloc::vec::Vec;
use core::fmt;

use super::UnitStop;
use super::listing::list;
use crate::values::Name;

/// What a reconcile did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Reconciled {
    /// The wanted names that had no child, in the set's order.
    pub added: Vec<Name>,
    /// The children that were not wanted, in attach order.
    pub removed: Vec<Name>,
    /// The wanted names whose child had another revision, in the set's order.
    pub replaced: Vec<Name>,
    /// The wanted names that were left alone, in the set's order.
    pub unchanged: Vec<Name>,
    /// The removed and replaced children that were aborted or abandoned or had a stop error.
    pub unclean: Vec<UnitStop>,
    /// A later reconcile came before this set was wholly in place. The rest of it was dropped, and
    /// is in no list.
    pub superseded: bool,
}

impl Reconciled {
    /// Whether every child that had to go stopped in time and with no error.
    pub fn is_clean(&self) -> bool {
        self.unclean.is_empty()
    }
}

impl fmt::Display for Reconciled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} added, {} removed, {} replaced, {} unchanged",
            self.added.len(),
            self.removed.len(),
            self.replaced.len(),
            self.unchanged.len()
        )?;
        if self.superseded {
            f.write_str(", and the rest superseded")?;
        }
        list(f, self.unclean.iter())
    }
}
