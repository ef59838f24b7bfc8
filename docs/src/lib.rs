//! Runs the examples of the README and of every page in this folder as doctests.

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
mod readme {}

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
