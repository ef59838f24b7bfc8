//! Runs the examples of the READMEs and of every page in this folder as doctests.

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../../controls-core/README.md")]
mod core_readme {}

#[cfg(doctest)]
#[doc = include_str!("../../controls-smol/README.md")]
mod smol_readme {}

#[cfg(doctest)]
#[doc = include_str!("../../controls-testkit/README.md")]
mod testkit_readme {}

#[cfg(doctest)]
#[doc = include_str!("../../controls-tokio/README.md")]
mod tokio_readme {}

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
