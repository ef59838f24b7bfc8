//! The runner of supervised state machines, in virtual time.

mod anywhere;
mod exits;
mod gates;
mod handles;
mod inboxes;
mod leftovers;
mod stops;
mod supervised;
mod support;
mod transitions;
mod waits;
mod writes;
