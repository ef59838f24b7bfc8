//! `Generational`, in virtual time.

mod calls;
mod failures;
mod races;
mod services;
mod supervisors;
mod support;
