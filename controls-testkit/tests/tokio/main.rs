//! Ordinary tokio code under a simulation and a search.

mod blocking;
mod corpus;
mod diagnoses;
mod finding_bugs;
mod mixing;
mod process;
mod randomness;
mod sockets;
mod tasks;
mod time;
mod under_turmoil;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use controls_testkit::{Panic, Search};

const MILLISECOND: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);

fn on_tokio() -> Search {
    Search::new().on_tokio()
}

#[track_caller]
fn panic_of(code: impl FnOnce()) -> String {
    let payload = catch_unwind(AssertUnwindSafe(code)).expect_err("it should panic");
    Panic::from_payload(&*payload).message().to_owned()
}
