//! Chooses the lanes and rows that fit a drawing.

use std::cmp::Reverse;
use std::collections::HashMap;

use controls_core::{EventKind, Instant};

use super::format;
use crate::event_log::{EventLog, Phase, Record, RecordKind, Severity};

pub(super) struct Excerpt<'a> {
    /// The heading, which also says how many units were left out.
    pub(super) caption: String,
    /// The name of each lane.
    pub(super) lanes: Vec<String>,
    pub(super) rows: Vec<Row<'a>>,
}

pub(super) struct Row<'a> {
    pub(super) record: &'a Record,
    /// The lane of the record's unit. A mark has none.
    pub(super) lane: Option<usize>,
    /// How many records of these lanes are left out just before this one.
    pub(super) skipped: usize,
    /// The previous row's time, or `None` if it is the same. The first row has its own time here.
    pub(super) since: Option<Instant>,
    /// The phase of each lane just before this record.
    pub(super) before: Vec<Phase>,
}

impl Row<'_> {
    pub(super) fn after(&self, lane: usize) -> Phase {
        if self.lane == Some(lane) {
            self.record.phase
        } else {
            self.before[lane]
        }
    }

    pub(super) fn omission(&self) -> Option<String> {
        (self.skipped > 0).then(|| format!("({} left out)", format::count(self.skipped, "event")))
    }
}

impl<'a> Excerpt<'a> {
    pub(super) fn new(log: &'a EventLog, max_lanes: usize, max_rows: usize) -> Self {
        let units = &log.units;
        let shown = lowest(units.len(), max_lanes, |unit| {
            Reverse((units[unit].severity(), units[unit].is_live))
        });
        let lane_of = |record: &Record| shown.binary_search(&record.unit?).ok();
        let records: Vec<_> = (log.records.iter())
            .filter(|record| record.unit.is_none() || lane_of(record).is_some())
            .filter(|record| !is_redundant(record, log))
            .collect();
        let ranks = ranks(&records);

        let mut rows: Vec<Row<'a>> = Vec::new();
        let mut phases = vec![Phase::Idle; shown.len()];
        let mut next = 0;
        let mut passed = 0;
        for index in lowest(records.len(), max_rows, |index| ranks[index]) {
            for record in &records[passed..index] {
                if let Some(lane) = lane_of(record) {
                    phases[lane] = record.phase;
                }
            }
            let record = records[index];
            let previous = rows.last().map(|row| row.record.at);
            rows.push(Row {
                record,
                lane: lane_of(record),
                skipped: index - next,
                since: (previous != Some(record.at)).then(|| previous.unwrap_or(record.at)),
                before: phases.clone(),
            });
            (passed, next) = (index, index + 1);
        }
        Self {
            caption: caption(log, &shown),
            lanes: shown
                .iter()
                .map(|&unit| format::name(&units[unit].path()))
                .collect(),
            rows,
        }
    }
}

/// Up to `most` of the indices below `length` with the lowest keys, in their own order.
fn lowest<K: Ord>(length: usize, max: usize, key: impl Fn(usize) -> K) -> Vec<usize> {
    let mut indices: Vec<_> = (0..length).collect();
    indices.sort_by_key(|&index| key(index));
    indices.truncate(max);
    indices.sort_unstable();
    indices
}

fn is_redundant(record: &Record, log: &EventLog) -> bool {
    match record.kind {
        RecordKind::Event(EventKind::Recovered) => true,
        RecordKind::Event(EventKind::Attached) => record
            .unit
            .is_some_and(|unit| log.units[unit].first_start == Some(record.at)),
        _ => false,
    }
}

/// Ranks the records, and those with the lowest ranks are drawn. A record ranks lower the nearer it
/// is to either end of its lane. Failures and marks are also ranked among their own kind, so that a
/// flood of one kind cannot crowd out the rest. The last record is always drawn.
fn ranks(records: &[&Record]) -> Vec<usize> {
    let in_lane = distances_from_ends(records, |record| (record.unit, Severity::None));
    let in_kind = distances_from_ends(records, |record| (record.unit, record.severity()));
    let rank = |index: usize| match (records[index].unit, records[index].severity()) {
        _ if index + 1 == records.len() => 0,
        (None, _) | (_, Severity::Serious) => 1 + in_kind[index],
        (_, Severity::Transient) => (2 + 8 * in_kind[index]).min(3 + in_lane[index]),
        (_, Severity::None) => 3 + in_lane[index],
    };
    (0..records.len()).map(rank).collect()
}

/// How far each record is from the nearer end of its group. The distance from the start counts
/// double, to favour the latest records.
fn distances_from_ends(
    records: &[&Record],
    group: impl Fn(&Record) -> (Option<usize>, Severity),
) -> Vec<usize> {
    let mut sizes = HashMap::new();
    let mut places = Vec::new();
    for record in records {
        let size = sizes.entry(group(record)).or_insert(0_usize);
        places.push(*size);
        *size += 1;
    }
    let distance =
        |(record, place): (&&Record, usize)| (2 * place + 1).min(sizes[&group(record)] - 1 - place);
    records.iter().zip(places).map(distance).collect()
}

fn caption(log: &EventLog, shown: &[usize]) -> String {
    let Some(last) = log.records.last() else {
        return "No events were recorded. Is the owner built from the runtime that History::watch gives?".into();
    };
    let units = &log.units;
    let mut caption = format!(
        "Timeline of {}, up to {}",
        format::count(units.len(), "unit"),
        format::instant(last.at)
    );
    if shown.len() < units.len() {
        let troubled = (0..units.len()).filter(|&unit| {
            units[unit].severity() != Severity::None && shown.binary_search(&unit).is_err()
        });
        caption += &format!(
            " ({} left out, {} of them with trouble)",
            units.len() - shown.len(),
            troubled.count()
        );
    }
    caption
}
