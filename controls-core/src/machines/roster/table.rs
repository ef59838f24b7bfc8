//! Where an owner's units are stored: by id, by name and in attach order.
//!
//! Rows live in small chunks that are copied on write. So a snapshot of a million units holds the
//! owner's lock for microseconds, growth never moves a row, and an emptied chunk is given back.

use std::ops::Range;

use ecow::EcoVec;

use super::BATCH;
use super::index::NameIndex;
use crate::machines::unit::Unit;
use crate::values::UnitId;

const CHUNK: usize = u64::BITS as usize;
pub(super) const NO_SLOT: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub(super) struct Row {
    serial: u64,
    pub(super) previous: u32,
    pub(super) next: u32,
    pub(super) unit: Unit,
}

impl Row {
    #[inline]
    pub(super) fn id(&self, slot: u32) -> UnitId {
        UnitId {
            serial: self.serial,
            slot,
        }
    }
}

/// The part of the table that a snapshot shares.
#[derive(Clone, Debug)]
pub(super) struct Rows {
    chunks: Vec<EcoVec<Option<Row>>>,
    pub(super) first: u32,
    pub(super) len: usize,
}

impl Rows {
    #[inline]
    pub(super) fn at(&self, slot: u32) -> Option<&Row> {
        let (chunk, offset) = split(slot);
        self.chunks.get(chunk)?.get(offset)?.as_ref()
    }

    #[inline]
    fn named(&self, slot: u32, name: &str) -> Option<&Row> {
        self.at(slot).filter(|row| row.unit.name == name)
    }

    #[inline]
    fn place(&mut self, slot: u32) -> Option<&mut Option<Row>> {
        let (chunk, offset) = split(slot);
        self.chunks.get_mut(chunk)?.make_mut().get_mut(offset)
    }

    #[inline]
    fn at_mut(&mut self, slot: u32) -> Option<&mut Row> {
        self.place(slot)?.as_mut()
    }
}

#[inline]
fn split(slot: u32) -> (usize, usize) {
    (slot as usize / CHUNK, slot as usize % CHUNK)
}

/// The part of a chunk that snapshots must not keep alive.
#[derive(Debug)]
struct Seats<P> {
    taken: u64,
    payloads: Vec<P>,
    /// Only for a chunk with a mark that is not the default.
    marks: Option<Box<[Mark; CHUNK]>>,
}

/// What a reconcile needs to know of a unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::machines) struct Mark {
    pub(in crate::machines) revision: u64,
    /// The latest pass that must not change the unit any more.
    pub(in crate::machines) pass: u64,
}

#[derive(Debug)]
pub(super) struct Table<P> {
    pub(super) rows: Rows,
    seats: Vec<Seats<P>>,
    chunks_with_room: Vec<usize>,
    /// The one empty chunk that keeps its memory, so that attach and detach in turn do not allocate.
    spare: usize,
    last: u32,
    next_serial: u64,
    index: NameIndex,
}

impl<P: Default> Table<P> {
    pub(super) fn new(next_serial: u64) -> Self {
        Self {
            rows: Rows {
                chunks: Vec::new(),
                first: NO_SLOT,
                len: 0,
            },
            seats: Vec::new(),
            chunks_with_room: Vec::new(),
            spare: 0,
            last: NO_SLOT,
            next_serial,
            index: NameIndex::new(),
        }
    }

    #[inline]
    pub(super) fn find(&self, name: &str) -> Option<(UnitId, &Unit)> {
        self.index.candidates(name).find_map(|slot| {
            let row = self.rows.named(slot, name)?;
            Some((row.id(slot), &row.unit))
        })
    }

    #[inline]
    pub(super) fn get(&self, id: UnitId) -> Option<&Row> {
        self.rows.at(id.slot).filter(|row| row.id(id.slot) == id)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: UnitId) -> Option<(&mut Unit, &mut P)> {
        let row = self
            .rows
            .at_mut(id.slot)
            .filter(|row| row.id(id.slot) == id)?;
        let (chunk, offset) = split(id.slot);
        Some((&mut row.unit, &mut self.seats[chunk].payloads[offset]))
    }

    #[inline]
    pub(super) fn payload_mut(&mut self, id: UnitId) -> Option<(&Unit, &mut P)> {
        let row = self.rows.at(id.slot).filter(|row| row.id(id.slot) == id)?;
        let (chunk, offset) = split(id.slot);
        Some((&row.unit, &mut self.seats[chunk].payloads[offset]))
    }

    #[inline]
    pub(super) fn id_at(&self, slot: u32) -> Option<UnitId> {
        Some(self.rows.at(slot)?.id(slot))
    }

    /// One batch of a sweep over all slots, and where the next begins.
    pub(super) fn batch_from(&self, start: u32) -> (Range<u32>, Option<u32>) {
        let last_end = (self.seats.len() * CHUNK) as u32;
        let end = start.saturating_add(BATCH as u32).min(last_end);
        (start..end, (end < last_end).then_some(end))
    }

    #[inline]
    pub(super) fn mark(&self, slot: u32) -> Mark {
        let (chunk, offset) = split(slot);
        let marks = self.seats[chunk].marks.as_ref();
        marks.map_or_else(Mark::default, |marks| marks[offset])
    }

    /// A new unit must be given its mark, since its slot may hold an old one.
    #[inline]
    pub(super) fn set_mark(&mut self, slot: u32, mark: Mark) {
        let (chunk, offset) = split(slot);
        let marks = &mut self.seats[chunk].marks;
        if marks.is_some() || mark != Mark::default() {
            marks.get_or_insert_with(|| Box::new([Mark::default(); CHUNK]))[offset] = mark;
        }
    }

    /// The slot that the next unit gets.
    #[inline]
    fn vacant_slot(&mut self) -> u32 {
        if self.chunks_with_room.is_empty() {
            // The first chunk grows with need, since most owners are small.
            let capacity = if self.seats.is_empty() { 0 } else { CHUNK };
            self.chunks_with_room.push(self.seats.len());
            self.seats.push(Seats {
                taken: 0,
                payloads: Vec::with_capacity(capacity),
                marks: None,
            });
            self.rows.chunks.push(EcoVec::with_capacity(capacity));
        }
        let chunk = self.chunks_with_room[self.chunks_with_room.len() - 1];
        (chunk * CHUNK) as u32 + self.seats[chunk].taken.trailing_ones()
    }

    /// Lists the unit that is inserted next under `name`. False if that is in use.
    #[inline]
    pub(super) fn claim(&mut self, name: &str) -> bool {
        let slot = self.vacant_slot();
        self.index
            .insert(name, slot, |other| self.rows.named(other, name).is_some())
    }

    /// Adds a unit at the end of the attach order.
    #[inline]
    pub(super) fn insert(&mut self, unit: Unit, payload: P) -> UnitId {
        let slot = self.vacant_slot();
        let (chunk, offset) = split(slot);
        let seats = &mut self.seats[chunk];
        seats.taken |= 1 << offset;
        if seats.taken == u64::MAX {
            self.chunks_with_room.pop();
        }

        let row = Row {
            serial: self.next_serial,
            previous: self.last,
            next: NO_SLOT,
            unit,
        };
        let id = row.id(slot);
        // The lowest free offset is always taken, so it is at most one past the end.
        let rows = &mut self.rows.chunks[chunk];
        if offset == rows.len() {
            rows.push(Some(row));
            seats.payloads.push(payload);
        } else {
            (rows.make_mut()[offset], seats.payloads[offset]) = (Some(row), payload);
        }
        self.link_forward(self.last, slot);
        self.last = slot;
        self.next_serial += 1;
        self.rows.len += 1;
        id
    }

    /// Removes a unit whose payload has been taken.
    pub(super) fn remove(&mut self, id: UnitId) -> Option<Unit> {
        let row = self
            .rows
            .place(id.slot)?
            .take_if(|row| row.id(id.slot) == id)?;
        self.link_forward(row.previous, row.next);
        match self.rows.at_mut(row.next) {
            Some(next) => next.previous = row.previous,
            None => self.last = row.previous,
        }
        self.rows.len -= 1;

        self.index.remove(&row.unit.name, id.slot);
        self.free_seat(id.slot);
        Some(row.unit)
    }

    #[inline]
    fn link_forward(&mut self, from: u32, to: u32) {
        match self.rows.at_mut(from) {
            Some(row) => row.next = to,
            None => self.rows.first = to,
        }
    }

    fn free_seat(&mut self, slot: u32) {
        let (chunk, offset) = split(slot);
        let taken = &mut self.seats[chunk].taken;
        if *taken == u64::MAX {
            self.chunks_with_room.push(chunk);
        }
        *taken &= !(1 << offset);
        if *taken != 0 {
            return;
        }
        let former_spare = std::mem::replace(&mut self.spare, chunk);
        if self.rows.len == 0 && self.seats.len() > 1 {
            *self = Self::new(self.next_serial);
        } else if former_spare != chunk && self.seats[former_spare].taken == 0 {
            self.seats[former_spare].payloads = Vec::new();
            self.seats[former_spare].marks = None;
            self.rows.chunks[former_spare] = EcoVec::new();
        }
    }
}
