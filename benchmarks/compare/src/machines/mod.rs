//! The state-machine runner beside two actor libraries and a bare channel loop.

mod bare;
mod controls;
mod kameo;
mod ractor;
mod workload;

use crate::harness::{Bar, Entrant, Flavour, Role, Row, Suite, Unit};
pub use workload::Mailbox;
use workload::{Commands, RoundTrip, Workload, measure};

/// Our machine, with a transition for each command.
pub type Adder = controls::Running<true>;

const METHOD: &str = "The size is the number of machines, each with one sending task. A machine \
    folds numbers into a checksum that depends on their order, and the sender checks it. \
    `commands` sends 2,000,000 numbers in all without waiting, and ends when every machine has \
    replied with its checksum. `round-trip` sends 300,000 and waits for the reply to each. \
    Starting and stopping the machines is not timed.";

pub fn suite() -> Suite {
    Suite {
        name: "machines",
        method: METHOD,
        flavours: Flavour::TOKIO,
        rows: vec![
            row::<Commands>("commands", &[1, 1_000], Unit::Rate),
            row::<RoundTrip>("round-trip", &[1], Unit::Time),
        ],
    }
}

fn row<W: Workload>(name: &'static str, sizes: &'static [usize], unit: Unit) -> Row {
    let entrants = vec![
        Entrant::new(
            "controls",
            Role::Ours,
            "default settings, so a queue of 64; the checksum is in the handler.",
            measure::<W, controls::Running<false>>,
        ),
        Entrant::new(
            "controls-transition",
            Role::Aside,
            "the same, but every command is also a transition, whose new state is published to \
             watchers. No other entrant does that work, so the bar leaves it out.",
            measure::<W, controls::Running<true>>,
        ),
        Entrant::new(
            "ractor",
            Role::Peer,
            "its mailbox is always **unbounded**, so a sender never waits. Span propagation is off.",
            measure::<W, ractor::Running>,
        ),
        Entrant::new(
            "kameo",
            Role::Peer,
            "its default mailbox of 64. Tracing is off.",
            measure::<W, kameo::Running<true>>,
        ),
        Entrant::new(
            "kameo-unbounded",
            Role::Peer,
            "an **unbounded** mailbox, so a sender never waits. Tracing is off.",
            measure::<W, kameo::Running<false>>,
        ),
        Entrant::new(
            "bare",
            Role::Bare,
            "a task that loops over a tokio `mpsc` channel of 64.",
            measure::<W, bare::Running>,
        ),
    ];
    let bar = Bar::Lead {
        over_peer: 2.0,
        or_within_bare: Some(1.25),
    };
    Row {
        name,
        sizes,
        unit,
        bar,
        entrants,
    }
}
