//! Random sequences of calls on supervisors and controllers, checked against a model and invariants.
//!
//! `CONTROLS_MODEL_CASES=n` tries `n` sequences in each test, and `CONTROLS_MODEL_SEED=s` begins at
//! seed `s`. A failure prints its seed and the shortest sequence found that still fails.
//!
//! With `--cfg controls_tiny_batches` the library does its work two units at a time, and the same
//! predictions must hold.
//!
//! To cover a new call, add it to `case::Call`, draw it in `generate`, make it in `real`, and
//! predict it in `model`. The compiler points out the last two.

mod case;
mod generate;
mod invariants;
mod journal;
mod links;
mod model;
mod real;
mod search;

use case::{Kind, Mode};
use search::search;

#[test]
fn a_supervisor_at_rest_agrees_with_the_model() {
    search(Kind::Supervisor, Mode::Predicted);
}

#[test]
fn a_controller_at_rest_agrees_with_the_model() {
    search(Kind::Controller, Mode::Predicted);
}

#[test]
fn a_supervisor_tree_keeps_its_invariants_when_calls_race() {
    search(Kind::Supervisor, Mode::Racing);
}

#[test]
fn a_controller_tree_keeps_its_invariants_when_calls_race() {
    search(Kind::Controller, Mode::Racing);
}
