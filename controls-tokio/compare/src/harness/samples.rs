//! One entrant's measurements of one case.

use std::process::ExitStatus;
use std::time::Duration;

use super::{Entrant, Unit};

/// Why a measurement gave no cost.
#[derive(Clone, Copy)]
pub enum Failure {
    TimedOut(Duration),
    Exited(ExitStatus),
}

impl Failure {
    pub fn describe(self) -> String {
        match self {
            Self::TimedOut(limit) => format!("did not finish in {limit:?}"),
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

    pub fn median(&self) -> Option<f64> {
        Some(Spread::of(self.costs.as_ref().ok()?.iter().copied()).median)
    }

    /// The median, and half the range as a share of it.
    pub fn show(&self, unit: Unit) -> String {
        match &self.costs {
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
    pub fn show_ratio_to(&self, other: &Self) -> Option<String> {
        let runs = self
            .costs
            .as_ref()
            .ok()?
            .iter()
            .zip(other.costs.as_ref().ok()?);
        let Spread { low, high, .. } = Spread::of(runs.map(|(this, other)| this / other));
        Some(format!(
            "{:.2}× ({low:.2} to {high:.2})",
            self.median()? / other.median()?
        ))
    }
}

pub fn median(values: Vec<f64>) -> f64 {
    Spread::of(values.into_iter()).median
}

struct Spread {
    low: f64,
    median: f64,
    high: f64,
}

impl Spread {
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
