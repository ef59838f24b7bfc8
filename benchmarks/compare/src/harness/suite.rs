//! What a suite declares: its rows, and the entrants in each.

use std::pin::Pin;
use std::time::Duration;

use super::{Bar, Flavour};

/// Rows that share a table.
pub struct Suite {
    pub name: &'static str,
    /// Printed above the table.
    pub method: &'static str,
    pub flavours: &'static [Flavour],
    pub rows: Vec<Row>,
}

/// One workload, which every entrant does in full.
pub struct Row {
    pub name: &'static str,
    /// The sizes to run when the command line names none.
    pub sizes: &'static [usize],
    pub unit: Unit,
    pub bar: Bar,
    pub entrants: Vec<Entrant>,
}

/// How to show a cost. A lower cost is always better.
#[derive(Clone, Copy)]
pub enum Unit {
    /// Nanoseconds an operation.
    Time,
    /// Nanoseconds an operation, shown as operations a second.
    Rate,
    /// Nanoseconds for one operation on the whole size, which may therefore grow with it.
    TimeForAll,
    Bytes,
}

impl Unit {
    pub fn show(self, cost: f64) -> String {
        match self {
            Self::Time | Self::TimeForAll if cost < 1e3 => format!("{cost:.0} ns"),
            Self::Time | Self::TimeForAll if cost < 1e6 => format!("{:.2} µs", cost / 1e3),
            Self::Time | Self::TimeForAll => format!("{:.2} ms", cost / 1e6),
            Self::Bytes => format!("{cost:.0} B"),
            Self::Rate if cost > 1e4 => format!("{:.2} k/s", 1e6 / cost),
            Self::Rate => format!("{:.2} M/s", 1e3 / cost),
        }
    }
}

/// The part that an entrant plays in a row's bar.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Ours,
    Peer,
    Bare,
    /// Shown for context, and no part of the bar.
    Aside,
}

type Measurement = Pin<Box<dyn Future<Output = f64> + Send>>;

/// One way to do a row's work.
pub struct Entrant {
    pub name: &'static str,
    pub role: Role,
    /// Its settings, printed under the table.
    pub note: &'static str,
    pub measure: Box<dyn Fn(usize) -> Measurement>,
    pub time_limit: Duration,
}

impl Entrant {
    /// `measure` takes a size and returns a cost. It must panic unless all the work was done.
    pub fn new<F>(
        name: &'static str,
        role: Role,
        note: &'static str,
        measure: fn(usize) -> F,
    ) -> Self
    where
        F: Future<Output = f64> + Send + 'static,
    {
        let measure = Box::new(move |size| Box::pin(measure(size)) as Measurement);
        Self {
            name,
            role,
            note,
            measure,
            time_limit: Duration::from_secs(60),
        }
    }

    /// Sets how long one measurement may take, unless the command line says.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }
}
