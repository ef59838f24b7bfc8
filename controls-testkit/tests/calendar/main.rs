//! Scheduled jobs, in virtual time.

mod expressions;
mod jobs;
mod jumps;
mod support;
mod turns;
