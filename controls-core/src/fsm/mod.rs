//! Supervised state machines.
