//! The history, the timeline, scripted units and the lone context.

mod assertions;
mod history;
mod lone_context;
mod scripts;
mod support;
mod timeline;
mod traits;
