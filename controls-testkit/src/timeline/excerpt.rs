//! Chooses the lanes and rows that fit a drawing.

use std::cmp::Reverse;
use std::collections::HashMap;

use controls_core::{EventKind, Instant};

use super::words;
use crate::history::{Phase, Step, Story, Trouble, What};

pub(super) struct Excerpt<'a> {
    /// What is shown, and what is not.
    pub(super) caption: String,
    /// The name of each lane.
    pub(super) lanes: Vec<String>,
    pub(super) rows: Vec<Row<'a>>,
}

pub(super) struct Row<'a> {
    pub(super) step: &'a Step,
    /// A mark has none.
    pub(super) lane: Option<usize>,
    /// How many steps of these lanes are left out just before this one.
    pub(super) skipped: usize,
    /// The previous row's time, if it differs. The first row has its own.
    pub(super) since: Option<Instant>,
    /// The phase of each lane just before this step.
    pub(super) before: Vec<Phase>,
}

impl Row<'_> {
    pub(super) fn after(&self, lane: usize) -> Phase {
        if self.lane == Some(lane) {
            self.step.phase
        } else {
            self.before[lane]
        }
    }

    pub(super) fn omission(&self) -> Option<String> {
        (self.skipped > 0).then(|| format!("({} left out)", words::count(self.skipped, "event")))
    }
}

impl<'a> Excerpt<'a> {
    pub(super) fn new(story: &'a Story, most_lanes: usize, most_rows: usize) -> Self {
        let units = &story.units;
        let shown = best(units.len(), most_lanes, |unit| {
            Reverse((units[unit].trouble(), units[unit].is_live))
        });
        let lane_of = |step: &Step| shown.binary_search(&step.unit?).ok();
        let steps: Vec<_> = (story.steps.iter())
            .filter(|step| step.unit.is_none() || lane_of(step).is_some())
            .filter(|step| !goes_without_saying(step, story))
            .collect();
        let ranks = ranks(&steps);

        let mut rows: Vec<Row<'a>> = Vec::new();
        let mut phases = vec![Phase::Idle; shown.len()];
        let mut next = 0;
        let mut passed = 0;
        for index in best(steps.len(), most_rows, |index| ranks[index]) {
            for step in &steps[passed..index] {
                if let Some(lane) = lane_of(step) {
                    phases[lane] = step.phase;
                }
            }
            let step = steps[index];
            let previous = rows.last().map(|row| row.step.at);
            rows.push(Row {
                step,
                lane: lane_of(step),
                skipped: index - next,
                since: (previous != Some(step.at)).then(|| previous.unwrap_or(step.at)),
                before: phases.clone(),
            });
            (passed, next) = (index, index + 1);
        }
        Self {
            caption: caption(story, &shown),
            lanes: shown
                .iter()
                .map(|&unit| words::name(&units[unit].path()))
                .collect(),
            rows,
        }
    }
}

/// Up to `most` of the indices below `length` with the lowest keys, in their own order.
fn best<K: Ord>(length: usize, most: usize, key: impl Fn(usize) -> K) -> Vec<usize> {
    let mut indices: Vec<_> = (0..length).collect();
    indices.sort_by_key(|&index| key(index));
    indices.truncate(most);
    indices.sort_unstable();
    indices
}

fn goes_without_saying(step: &Step, story: &Story) -> bool {
    match step.what {
        What::Event(EventKind::Recovered) => true,
        What::Event(EventKind::Attached) => step
            .unit
            .is_some_and(|unit| story.units[unit].first_start == Some(step.at)),
        _ => false,
    }
}

/// Lower is kept first. Steps count inwards from both ends of their lane, and trouble and marks
/// also from the ends of their own kind, so that a flood of one kind cannot crowd out the rest.
/// The last step of all always has the lowest rank.
fn ranks(steps: &[&Step]) -> Vec<usize> {
    let in_lane = depths(steps, |step| (step.unit, Trouble::None));
    let in_kind = depths(steps, |step| (step.unit, step.trouble()));
    let rank = |index: usize| match (steps[index].unit, steps[index].trouble()) {
        _ if index + 1 == steps.len() => 0,
        (None, _) | (_, Trouble::Grave) => 1 + in_kind[index],
        (_, Trouble::Passing) => (2 + 8 * in_kind[index]).min(3 + in_lane[index]),
        (_, Trouble::None) => 3 + in_lane[index],
    };
    (0..steps.len()).map(rank).collect()
}

/// How far each step is from an end of its group. The latest steps count as the nearer.
fn depths(steps: &[&Step], group: impl Fn(&Step) -> (Option<usize>, Trouble)) -> Vec<usize> {
    let mut sizes = HashMap::new();
    let mut places = Vec::new();
    for step in steps {
        let size = sizes.entry(group(step)).or_insert(0_usize);
        places.push(*size);
        *size += 1;
    }
    let depth =
        |(step, place): (&&Step, usize)| (2 * place + 1).min(sizes[&group(step)] - 1 - place);
    steps.iter().zip(places).map(depth).collect()
}

fn caption(story: &Story, shown: &[usize]) -> String {
    let Some(last) = story.steps.last() else {
        return "No events were recorded. Is the owner built from the runtime that History::watch gives?".into();
    };
    let units = &story.units;
    let mut caption = format!(
        "Timeline of {}, up to {}",
        words::count(units.len(), "unit"),
        words::instant(last.at)
    );
    if shown.len() < units.len() {
        let troubled = (0..units.len()).filter(|&unit| {
            units[unit].trouble() != Trouble::None && shown.binary_search(&unit).is_err()
        });
        caption += &format!(
            " ({} left out, {} of them with trouble)",
            units.len() - shown.len(),
            troubled.count()
        );
    }
    caption
}
