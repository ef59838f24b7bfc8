//! The rules that supervisors and controllers keep, checked in virtual time over several seeds.

mod bad_input;
mod contexts;
mod controller_calls;
mod controller_stop;
mod dropped_tasks;
mod extreme_durations;
mod failure_delivery;
mod fleets;
mod lifetimes;
mod logs;
mod nested_controllers;
mod nesting;
mod reentrancy;
mod restarts;
mod run_endings;
mod stop_hooks;
mod stray_panics;
mod supervisor_calls;
mod support;
mod unit_stop;
