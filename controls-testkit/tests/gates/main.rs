//! Suspension, signal and admission gates, and retained publication.

mod admission;
mod breaker;
mod limiter;
mod publication;
mod signal;
mod support;
mod suspend;
