//! From a name's hash to the slots that may hold it.

use std::hash::{BuildHasher, Hasher, RandomState};

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// A table grows all at once, under its owner's lock. So one of this size is split, for good.
const SPLIT_AT: usize = 28_000;
const SHARDS: usize = 64;
/// A shard is chosen by bits that hashbrown does not use.
const SHARD_SHIFT: u32 = 19;
/// A table this small is not worth shrinking.
const SMALL: usize = 64;

/// With the hash at hand, growing a table touches no row.
#[derive(Clone, Copy, Debug)]
struct Indexed {
    slot: u32,
    hash: u32,
}

/// hashbrown reads both ends of a hash.
#[inline]
fn widen(hash: u32) -> u64 {
    (u64::from(hash) << 32) | u64::from(hash)
}

fn rehash(entry: &Indexed) -> u64 {
    widen(entry.hash)
}

#[derive(Debug)]
pub(super) struct NameIndex {
    /// One table, or [`SHARDS`] of them.
    shards: Vec<HashTable<Indexed>>,
    /// Keyed, since names may come from outside.
    hasher: RandomState,
}

impl NameIndex {
    pub(super) fn new() -> Self {
        Self {
            shards: vec![HashTable::new()],
            hasher: RandomState::new(),
        }
    }

    #[inline]
    fn hash(&self, name: &str) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(name.as_bytes());
        hasher.finish() as u32
    }

    #[inline]
    fn shard_of(&self, hash: u32) -> usize {
        (hash >> SHARD_SHIFT) as usize & (self.shards.len() - 1)
    }

    /// The slots of the names that hash as this one does.
    #[inline]
    pub(super) fn candidates(&self, name: &str) -> impl Iterator<Item = u32> {
        let hash = self.hash(name);
        let entries = self.shards[self.shard_of(hash)].iter_hash(widen(hash));
        entries
            .filter(move |entry| entry.hash == hash)
            .map(|entry| entry.slot)
    }

    /// Lists `slot` under `name`, unless `holds_name` is true of a candidate. Returns whether it did.
    #[inline]
    pub(super) fn insert(
        &mut self,
        name: &str,
        slot: u32,
        holds_name: impl Fn(u32) -> bool,
    ) -> bool {
        if matches!(&self.shards[..], [only] if only.len() >= SPLIT_AT) {
            self.split();
        }
        let hash = self.hash(name);
        let shard = self.shard_of(hash);
        let is_namesake = |entry: &Indexed| entry.hash == hash && holds_name(entry.slot);
        let Entry::Vacant(vacancy) = self.shards[shard].entry(widen(hash), is_namesake, rehash)
        else {
            return false;
        };
        vacancy.insert(Indexed { slot, hash });
        true
    }

    #[cold]
    fn split(&mut self) {
        let whole = std::mem::replace(&mut self.shards, vec![HashTable::new(); SHARDS]);
        for entry in whole.into_iter().flatten() {
            let shard = self.shard_of(entry.hash);
            self.shards[shard].insert_unique(rehash(&entry), entry, rehash);
        }
    }

    pub(super) fn remove(&mut self, name: &str, slot: u32) {
        let hash = self.hash(name);
        let shard = self.shard_of(hash);
        let table = &mut self.shards[shard];
        if let Ok(entry) = table.find_entry(widen(hash), |entry| entry.slot == slot) {
            entry.remove();
        }
        if table.capacity() > SMALL.max(table.len() * 8) {
            table.shrink_to(table.len() * 2, rehash);
        }
    }
}
