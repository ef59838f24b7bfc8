//! The traits that tests rely on, checked by compiling.

use std::error::Error;
use std::fmt::Debug;

use controls_testkit::conformance::Violation;
use controls_testkit::{Fault, Finding, History, Search, Timeline, Trigger};

const fn shared<T: Clone + Debug + Send + Sync + 'static>() {}
const fn error<T: Error + Send + Sync + 'static>() {}

const _: () = {
    shared::<Fault>();
    shared::<History>();
    shared::<Search>();
    shared::<Timeline>();
    shared::<Trigger>();
    error::<Finding>();
    error::<Violation>();
};
