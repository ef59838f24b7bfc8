use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use super::Name;

/// Where an owner is in the tree: the names of the units that it runs beneath, from the root down.
///
/// A root's path is empty. It displays as `tenants/eu`, and is cheap to clone at any depth.
///
/// ```
/// let path = controls_core::Path::default().join("tenants").join("eu");
/// assert_eq!(path.to_string(), "tenants/eu");
/// assert_eq!(path.names(), ["tenants", "eu"]);
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Path(Option<Arc<Segment>>);

#[derive(PartialEq, Eq, Hash)]
struct Segment {
    name: Name,
    depth: usize,
    parent: Path,
}

impl Path {
    /// How many supervisors and controllers another one may run beneath.
    pub const MAX_DEPTH: usize = 256;

    /// The path of an owner that runs as the unit `name` of the owner at this path.
    #[must_use]
    pub fn join(&self, name: impl Into<Name>) -> Self {
        Self(Some(Arc::new(Segment {
            name: name.into(),
            depth: self.depth() + 1,
            parent: self.clone(),
        })))
    }

    /// The number of names.
    pub fn depth(&self) -> usize {
        self.0.as_ref().map_or(0, |segment| segment.depth)
    }

    /// The names, from the root down.
    pub fn names(&self) -> Vec<Name> {
        let mut names: Vec<_> = self.upwards().cloned().collect();
        names.reverse();
        names
    }

    fn upwards(&self) -> impl Iterator<Item = &Name> {
        core::iter::successors(self.0.as_ref(), |segment| segment.parent.0.as_ref())
            .map(|segment| &segment.name)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.names().join("/"))
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.names().fmt(f)
    }
}
