//! One entrant's measurements of one case.

use std::process::ExitStatus;
use std::time::Duration;

use super::{Entrant, Unit, markdown};

/// Why a measurement gave no cost.
#[derive(Clone, Copy)]
pub enum Failure {
    TimedOut(Duration),
    /// It held more than this many bytes.
    TooLarge(u64),
    Exited(ExitStatus),
    /// It was slow at this size before, and is unlikely to set this bar.
    Skipped,
}

impl Failure {
    pub fn describe(self) -> String {
        match self {
            Self::TimedOut(limit) => format!("did not finish in {limit:?}"),
            Self::TooLarge(bytes) => format!("did not fit in {:.1} GB", bytes as f64 / 1e9),
            Self::Skipped => "*skipped*".to_owned(),
            Self::Exited(status) => format!("failed ({status})"),
        }
    }
}

pub struct Samples<'a> {
    pub entrant: &'a Entrant,
    /// In the order of the runs. One failure voids them all.
    costs: Result<Vec<f64>, Failure>,
}

impl<'a> Samples<'a> {
    pub fn new(entrant: &'a Entrant) -> Self {
        Self {
            entrant,
            costs: Ok(Vec::new()),
        }
    }

    pub fn record(&mut self, cost: Result<f64, Failure>) {
        match (&mut self.costs, cost) {
            (Ok(costs), Ok(cost)) => costs.push(cost),
            (_, Err(failure)) => self.costs = Err(failure),
            (Err(_), Ok(_)) => {}
        }
    }

    pub fn has_failed(&self) -> bool {
        self.costs.is_err()
    }

    /// Whether it was spared some of its `runs` for being slow.
    pub fn was_rationed(&self, runs: u16) -> bool {
        match &self.costs {
            Ok(costs) => costs.len() < usize::from(runs),
            Err(failure) => matches!(failure, Failure::Skipped),
        }
    }

    pub fn median(&self) -> Option<f64> {
        Some(Spread::of(self.costs.as_ref().ok()?.iter().copied()).median)
    }

    /// The median, and half the range as a share of it.
    pub fn show(&self, unit: Unit) -> String {
        match &self.costs {
            Ok(costs) if costs.len() == 1 => format!("{} (1 run)", unit.show(costs[0])),
            Ok(costs) => {
                let Spread { low, median, high } = Spread::of(costs.iter().copied());
                format!(
                    "{} ±{:.0}%",
                    unit.show(median),
                    50.0 * (high - low) / median
                )
            }
            Err(failure) => failure.describe(),
        }
    }

    /// This cost over `other`'s: the ratio of the medians, then its range run by run.
    pub fn ratio_to(&self, other: &Self) -> Option<Spread> {
        let (these, others) = (self.costs.as_ref().ok()?, other.costs.as_ref().ok()?);
        // A slow peer has fewer runs, which then stand against each of the other's in turn.
        let runs = these.iter().cycle().zip(others.iter().cycle());
        let ratios = runs
            .take(these.len().max(others.len()))
            .map(|(this, other)| this / other);
        Some(Spread {
            median: self.median()? / other.median()?,
            ..Spread::of(ratios)
        })
    }
}

pub fn median(values: Vec<f64>) -> f64 {
    Spread::of(values.into_iter()).median
}

#[derive(Clone, Copy)]
pub struct Spread {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Spread {
    pub fn scaled(self, factor: f64) -> Self {
        let [low, median, high] = [self.low, self.median, self.high].map(|each| each * factor);
        Self { low, median, high }
    }

    pub fn show_as_ratio(self) -> String {
        let [low, median, high] = [self.low, self.median, self.high].map(markdown::ratio);
        format!("{median}× ({low} to {high})")
    }

    fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut sorted: Vec<_> = values.collect();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len() - 1;
        Self {
            low: sorted[0],
            median: sorted[last / 2].midpoint(sorted[last.div_ceil(2)]),
            high: sorted[last],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Spread;

    #[test]
    fn the_median_is_the_middle_of_an_odd_or_even_count() {
        assert_eq!(Spread::of([9.0, 1.0, 2.0].into_iter()).median, 2.0);
        assert_eq!(Spread::of([9.0, 1.0, 4.0, 2.0].into_iter()).median, 3.0);
    }
}
