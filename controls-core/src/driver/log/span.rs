//! The span that users' code runs in.

use tracing::level_filters::LevelFilter;
use tracing::{Level, Span, info_span};

use super::TARGET;
use crate::driver::catch::catch;
use crate::values::Path;

/// A span whose subscriber's panics are contained. A subscriber can log each entry, exit and close.
pub(in crate::driver) struct RunSpan(Option<Span>);

impl RunSpan {
    /// `None` if no subscriber wants it.
    pub(in crate::driver) fn new(path: impl FnOnce() -> Path, attempt: u32) -> Option<Self> {
        if LevelFilter::current() < Level::INFO {
            return None;
        }
        Self::make(|| info_span!(target: TARGET, "run", unit = path().to_string(), attempt))
    }

    /// The caller's span, if it is in one.
    pub(in crate::driver) fn current() -> Option<Self> {
        Self::make(Span::current)
    }

    fn make(span: impl FnOnce() -> Span) -> Option<Self> {
        let span = catch(span).ok().filter(|span| !span.is_disabled())?;
        Some(Self(Some(span)))
    }

    /// Calls `code` inside `span`, if there is one.
    pub(in crate::driver) fn in_scope<T>(span: Option<&Self>, code: impl FnOnce() -> T) -> T {
        let span = span.and_then(|span| span.0.as_ref());
        let entered = span.and_then(|span| catch(|| span.enter()).ok());
        let output = code();
        if let Some(entered) = entered {
            _ = catch(|| drop(entered));
        }
        output
    }
}

impl Drop for RunSpan {
    fn drop(&mut self) {
        _ = catch(|| self.0.take().map(drop));
    }
}
