//! The span that users' code runs in.

use tracing::level_filters::LevelFilter;
use tracing::span::Entered;
use tracing::{Level, Span, info_span};

use super::TARGET;
use crate::driver::catch::catch;
use crate::values::Path;

/// A span whose subscriber's panics are contained. A subscriber can log each entry, exit and close.
pub(in crate::driver) struct RunSpan(Box<Span>);

impl RunSpan {
    /// `None` if no subscriber wants it.
    #[inline]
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
        Some(Self(Box::new(span)))
    }

    /// Calls `code` inside `span`, if there is one.
    #[inline(always)]
    pub(in crate::driver) fn in_scope<T>(span: Option<&Self>, code: impl FnOnce() -> T) -> T {
        let entered = span.and_then(Self::enter);
        let output = code();
        if let Some(entered) = entered {
            Self::exit(entered);
        }
        output
    }

    #[cold]
    fn enter(&self) -> Option<Entered<'_>> {
        catch(|| self.0.enter()).ok()
    }

    #[cold]
    fn exit(entered: Entered<'_>) {
        _ = catch(|| drop(entered));
    }
}

impl Drop for RunSpan {
    fn drop(&mut self) {
        _ = catch(|| drop(std::mem::replace(&mut *self.0, Span::none())));
    }
}
