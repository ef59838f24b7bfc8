//! Where an owner's units are stored, to be found by id, by name and in attach order.

use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::hash::{BuildHasher, Hasher};

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::machines::unit::Unit;
use crate::values::UnitId;

/// Hashes names with a random key, since they may come from outside.
#[cfg(feature = "driver")]
pub(in crate::machines) type NameHasher = std::hash::RandomState;
/// With no operating system there is no source for a key.
#[cfg(not(feature = "driver"))]
#[expect(deprecated, reason = "it is the only hasher in `core`")]
pub(in crate::machines) type NameHasher = core::hash::BuildHasherDefault<core::hash::SipHasher>;

const NO_SLOT: u32 = u32::MAX;

#[derive(Debug)]
struct Row<D> {
    serial: u64,
    /// The slots of its neighbours in attach order.
    previous: u32,
    next: u32,
    unit: Unit,
    data: D,
}

/// With the hash at hand, growing the index touches no row.
#[derive(Debug)]
struct IndexEntry {
    slot: u32,
    hash: u32,
}

/// hashbrown reads both ends of a hash.
fn widen(hash: u32) -> u64 {
    (u64::from(hash) << 32) | u64::from(hash)
}

/// A slab that always fills its lowest free slot, so that it can shrink after its units have left.
#[derive(Debug)]
pub(super) struct Table<D> {
    rows: Vec<Option<Row<D>>>,
    /// The empty slots. Those beyond the end of `rows` are stale.
    free: BinaryHeap<Reverse<u32>>,
    first: u32,
    last: u32,
    next_serial: u64,
    index: HashTable<IndexEntry>,
    hasher: NameHasher,
}

impl<D> Table<D> {
    pub(super) fn new(next_serial: u64) -> Self {
        Self {
            rows: Vec::new(),
            free: BinaryHeap::new(),
            first: NO_SLOT,
            last: NO_SLOT,
            next_serial,
            index: HashTable::new(),
            hasher: NameHasher::default(),
        }
    }

    /// One more than the highest slot in use.
    pub(super) fn slots(&self) -> u32 {
        self.rows.len() as u32
    }

    fn at(&self, slot: u32) -> Option<&Row<D>> {
        self.rows.get(slot as usize)?.as_ref()
    }

    fn at_mut(&mut self, slot: u32) -> Option<&mut Row<D>> {
        self.rows.get_mut(slot as usize)?.as_mut()
    }

    fn row(&self, id: UnitId) -> Option<&Row<D>> {
        self.at(id.slot).filter(|row| row.serial == id.serial)
    }

    pub(super) fn id_at(&self, slot: u32) -> Option<UnitId> {
        self.at(slot).map(|row| UnitId {
            serial: row.serial,
            slot,
        })
    }

    pub(super) fn get(&self, id: UnitId) -> Option<(&Unit, &D)> {
        self.row(id).map(|row| (&row.unit, &row.data))
    }

    pub(super) fn get_mut(&mut self, id: UnitId) -> Option<(&mut Unit, &mut D)> {
        let row = self.at_mut(id.slot).filter(|row| row.serial == id.serial)?;
        Some((&mut row.unit, &mut row.data))
    }

    fn hash(&self, name: &str) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(name.as_bytes());
        hasher.finish() as u32
    }

    pub(super) fn find(&self, name: &str) -> Option<(UnitId, &Unit)> {
        let hash = self.hash(name);
        self.index
            .iter_hash(widen(hash))
            .find_map(|&IndexEntry { slot, hash: other }| {
                let row = self
                    .at(slot)
                    .filter(|row| other == hash && row.unit.name == name)?;
                Some((
                    UnitId {
                        serial: row.serial,
                        slot,
                    },
                    &row.unit,
                ))
            })
    }

    /// The unit that was added after this one, or else the first.
    pub(super) fn after(&self, id: Option<UnitId>) -> Option<UnitId> {
        self.id_at(match id {
            Some(id) => self.row(id)?.next,
            None => self.first,
        })
    }

    pub(super) fn before(&self, id: UnitId) -> Option<UnitId> {
        self.id_at(self.row(id)?.previous)
    }

    /// All units, in attach order.
    pub(super) fn iter(&self) -> impl Iterator<Item = (UnitId, &Unit, &D)> {
        let mut next = self.first;
        core::iter::from_fn(move || {
            let row = self.at(next)?;
            let slot = core::mem::replace(&mut next, row.next);
            Some((
                UnitId {
                    serial: row.serial,
                    slot,
                },
                &row.unit,
                &row.data,
            ))
        })
    }

    fn next_slot(&self) -> u32 {
        self.free
            .peek()
            .map_or(self.slots(), |&Reverse(slot)| slot.min(self.slots()))
    }

    /// Lets the unit that is inserted next be found by `name`. False if that is in use.
    pub(super) fn reserve_name(&mut self, name: &str) -> bool {
        let (hash, slot) = (self.hash(name), self.next_slot());
        let has_name = |row: &Row<D>| row.unit.name == name;
        let is_same = |entry: &IndexEntry| {
            entry.hash == hash
                && self.rows[entry.slot as usize]
                    .as_ref()
                    .is_some_and(has_name)
        };
        let Entry::Vacant(vacancy) = self
            .index
            .entry(widen(hash), is_same, |entry| widen(entry.hash))
        else {
            return false;
        };
        vacancy.insert(IndexEntry { slot, hash });
        true
    }

    /// Adds a unit at the end of the attach order.
    pub(super) fn insert(&mut self, unit: Unit, data: D) -> UnitId {
        let id = UnitId {
            serial: self.next_serial,
            slot: self.next_slot(),
        };
        let row = Some(Row {
            serial: id.serial,
            previous: self.last,
            next: NO_SLOT,
            unit,
            data,
        });
        if id.slot < self.slots() {
            self.free.pop();
            self.rows[id.slot as usize] = row;
        } else {
            self.free.clear();
            if self.rows.len() == self.rows.capacity() {
                // Doubling would leave up to a fifth of each child's memory unused.
                self.rows.reserve_exact(self.rows.len() / 8 + 4);
            }
            self.rows.push(row);
        }
        self.link(self.last, id.slot);
        self.last = id.slot;
        self.next_serial += 1;
        id
    }

    pub(super) fn remove(&mut self, id: UnitId) -> Option<Unit> {
        let row = self
            .rows
            .get_mut(id.slot as usize)?
            .take_if(|row| row.serial == id.serial)?;
        self.link(row.previous, row.next);
        match self.at_mut(row.next) {
            Some(next) => next.previous = row.previous,
            None => self.last = row.previous,
        }
        let hash = widen(self.hash(&row.unit.name));
        if let Ok(entry) = self.index.find_entry(hash, |entry| entry.slot == id.slot) {
            entry.remove();
        }
        while let Some(None) = self.rows.last() {
            self.rows.pop();
        }
        if id.slot < self.slots() {
            self.free.push(Reverse(id.slot));
        }
        self.shrink();
        Some(row.unit)
    }

    fn link(&mut self, from: u32, to: u32) {
        match self.at_mut(from) {
            Some(row) => row.next = to,
            None => self.first = to,
        }
    }

    fn shrink(&mut self) {
        if is_mostly_unused(self.rows.len(), self.rows.capacity()) {
            let slots = self.slots();
            self.rows.shrink_to(self.rows.len() * 2);
            self.free.retain(|&Reverse(slot)| slot < slots);
            self.free.shrink_to_fit();
        }
        if is_mostly_unused(self.index.len() * 2, self.index.capacity()) {
            self.index
                .shrink_to(self.index.len() * 2, |entry| widen(entry.hash));
        }
    }
}

/// Whether a collection is worth shrinking. A small one is not, so that churn does not allocate.
pub(in crate::machines) fn is_mostly_unused(len: usize, capacity: usize) -> bool {
    capacity > (len * 4).max(16)
}
