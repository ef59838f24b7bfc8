use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
#[cfg(feature = "driver")]
use std::process::{ExitCode, Termination};

use super::listing::list;
use super::{Failure, UnitStop};
use crate::values::Name;

/// What began a controller's shutdown. Of several triggers, the first is the cause.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// `stop` was called, or a `stop_when` future resolved.
    Requested,
    /// This unit called `request_shutdown`.
    RequestedBy(Name),
    /// The process got the signal with this number.
    Signal(i32),
    /// The last handle of the controller was dropped.
    HandlesDropped,
    /// The controller ran as a unit, and that run was cancelled or ended.
    Parent,
    /// This service panicked.
    Panic(Name),
    /// This service failed permanently.
    Failure(Name),
    /// These services were not ready when the start timeout passed.
    StartTimeout(Vec<Name>),
    /// This service ended, with no failure, before every service was ready.
    Ended(Name),
    /// This service, which was marked `stop_when_done`, finished.
    Finished(Name),
    /// Every service but the cleanups had ended.
    AllEnded,
}

impl Cause {
    /// Whether somebody wanted the stop, as opposed to something going wrong.
    pub fn was_asked_for(&self) -> bool {
        !matches!(
            self,
            Self::Panic(_)
                | Self::Failure(_)
                | Self::Ended(_)
                | Self::StartTimeout(_)
                | Self::AllEnded
        )
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requested => f.write_str("a stop was requested"),
            Self::RequestedBy(name) => write!(f, "{name:?} requested the shutdown"),
            Self::Signal(number) => write!(f, "signal {number} arrived"),
            Self::StartTimeout(late) => write!(f, "the start timed out waiting for {late:?}"),
            Self::Ended(name) => write!(f, "{name:?} ended before every service was ready"),
            Self::Finished(name) => write!(f, "{name:?} finished"),
            Self::AllEnded => f.write_str("every service had ended"),
            Self::HandlesDropped => f.write_str("the last handle was dropped"),
            Self::Parent => f.write_str("its parent stopped it"),
            Self::Panic(name) => write!(f, "{name:?} panicked"),
            Self::Failure(name) => write!(f, "{name:?} failed"),
        }
    }
}

/// How a controller's life went.
///
/// Return it from `main` to exit with its [`exit_code`](Outcome::exit_code). That also prints an
/// unclean outcome to standard error, as returning an `Err` would. Its text names the first 100
/// failures and the first 100 unclean stops.
///
/// ```
/// use controls_core::{Controller, Outcome};
///
/// async fn shut_down(app: &Controller) -> Outcome {
///     app.stop();
///     let outcome = app.wait().await;
///     for stop in outcome.stops() {
///         println!("{} took {:?}", stop.name, stop.took);
///     }
///     outcome
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Outcome {
    pub(crate) cause: Cause,
    pub(crate) failures: Arc<Vec<Failure>>,
    pub(crate) stops: Arc<Vec<UnitStop>>,
    pub(crate) panicked: bool,
}

impl Outcome {
    /// What began the shutdown.
    pub fn cause(&self) -> &Cause {
        &self.cause
    }

    /// Every service that failed permanently, in the order in which they failed.
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    /// How each service stopped, in the order in which they did.
    pub fn stops(&self) -> &[UnitStop] {
        &self.stops
    }

    /// Whether the stop was asked for, no service failed, and all stopped cleanly.
    pub fn is_clean(&self) -> bool {
        self.cause.was_asked_for()
            && self.failures.is_empty()
            && self.stops.iter().all(UnitStop::is_clean)
    }

    /// 0 if the outcome is clean, 101 after a service's panic, and otherwise 1.
    pub fn exit_code(&self) -> u8 {
        if self.panicked {
            101
        } else {
            u8::from(!self.is_clean())
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = if self.is_clean() {
            "stopped cleanly"
        } else {
            "stopped"
        };
        write!(f, "{how} because {}", self.cause)?;
        list(f, self.failures.iter())?;
        list(f, self.stops.iter().filter(|stop| !stop.is_clean()))
    }
}

impl core::error::Error for Outcome {
    fn source(&self) -> Option<&(dyn core::error::Error + 'static)> {
        self.failures.first()?.source()
    }
}

#[cfg(feature = "driver")]
impl Termination for Outcome {
    fn report(self) -> ExitCode {
        if !self.is_clean() {
            // `Err` prints its `Debug` form, and does not panic if standard error is closed.
            _ = Err::<(), _>(format_args!("{self}")).report();
        }
        self.exit_code().into()
    }
}
