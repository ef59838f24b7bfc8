//! A panic hook that sees the panics which a supervisor or tokio catches. It records those of a
//! search's runs and keeps them out of the output. Other threads' panics print as before.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::{Arc, Mutex, Once};
use std::thread;

use controls_core::Panic;
use controls_core::support::lock;

use crate::tokio_advice::{USE_ON_TOKIO, is_missing_io, is_missing_runtime};

thread_local! {
    /// `None` outside a run of a search.
    static RECORDER: RefCell<Option<Recorder>> = const { RefCell::new(None) };
    static HAS_HAD_SIM: Cell<bool> = const { Cell::new(false) };
    /// The latest panic, if tokio raised it for want of a runtime.
    static MISSING_RUNTIME: Cell<Option<String>> = const { Cell::new(None) };
}

/// Collects the panics of one run, from each thread that it is given to.
#[derive(Clone)]
pub(crate) struct Recorder {
    hides_panics: bool,
    panics: Arc<Mutex<Panics>>,
}

#[derive(Default)]
struct Panics {
    first: Option<CaughtPanic>,
    last_location: Option<String>,
    /// Whether tokio panicked for want of its I/O driver.
    lacked_io: bool,
}

pub(crate) struct CaughtPanic {
    pub(crate) message: String,
    pub(crate) location: Option<String>,
    /// Whether this was the last panic of its run.
    pub(crate) is_last: bool,
}

/// Notes that this thread has a simulation, and installs the hook for the whole process.
pub(crate) fn watch_this_thread() {
    static HOOK: Once = Once::new();
    HAS_HAD_SIM.set(true);
    if thread::panicking() {
        return;
    }
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let recorder = recorder();
            let is_shown = recorder.as_ref().is_none_or(|it| !it.hides_panics);
            if let Some(recorder) = recorder {
                lock(&recorder.panics).record(info);
            }
            if is_shown {
                earlier(info);
            }
            let message = message_of(info.payload());
            if HAS_HAD_SIM.get() && is_missing_runtime(&message) {
                if is_shown {
                    eprintln!("{USE_ON_TOKIO}");
                }
                _ = MISSING_RUNTIME.try_with(|missing| missing.set(Some(message)));
            }
        }));
    });
}

/// The message of tokio's panic, if this thread has called it outside a runtime since the last call.
pub(crate) fn take_missing_runtime() -> Option<String> {
    MISSING_RUNTIME.try_with(Cell::take).ok().flatten()
}

pub(crate) fn recorder() -> Option<Recorder> {
    // A thread that is exiting may already have dropped its thread-locals.
    let recorder = RECORDER.try_with(|recorder| recorder.borrow().clone());
    recorder.ok().flatten()
}

/// Sets where this thread's panics are recorded, and returns where they were before.
pub(crate) fn replace_recorder(recorder: Option<Recorder>) -> Option<Recorder> {
    RECORDER.replace(recorder)
}

/// Runs `code`, and returns the panic that ends it. With `counts_caught`, it returns the first
/// panic even if a supervisor caught it. A `Script`'s panic skips the hook, so it does not count as
/// that first panic. `lacked_io` is set if tokio panicked for want of its I/O driver.
pub(crate) fn catch(
    hides_panics: bool,
    counts_caught: bool,
    lacked_io: &mut bool,
    code: impl FnOnce(),
) -> Result<(), CaughtPanic> {
    let panics = Arc::<Mutex<Panics>>::default();
    let outer = replace_recorder(Some(Recorder {
        hides_panics,
        panics: panics.clone(),
    }));
    let ended = panic::catch_unwind(AssertUnwindSafe(code));
    replace_recorder(outer);
    let panics = std::mem::take(&mut *lock(&panics));
    *lacked_io |= panics.lacked_io;
    match (panics.first.filter(|_| counts_caught), ended) {
        (Some(first), _) => Err(first),
        (None, ended) => ended.map_err(|payload| CaughtPanic {
            message: message_of(&*payload),
            location: panics.last_location,
            is_last: true,
        }),
    }
}

impl Panics {
    fn record(&mut self, info: &PanicHookInfo<'_>) {
        self.last_location = info.location().map(ToString::to_string);
        self.lacked_io |= is_missing_io(&message_of(info.payload()));
        match &mut self.first {
            Some(first) => first.is_last = false,
            vacant => {
                *vacant = Some(CaughtPanic {
                    message: message_of(info.payload()),
                    location: self.last_location.clone(),
                    is_last: true,
                })
            }
        }
    }
}

fn message_of(payload: &(dyn Any + Send)) -> String {
    Panic::from_payload(payload).message().to_owned()
}
