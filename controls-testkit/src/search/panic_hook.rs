//! A panic hook that records the panics of a search's runs and keeps them out of the output. Other
//! threads' panics print as before.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::Once;

use controls_core::Panic;

thread_local! {
    static HIDES_PANICS: Cell<bool> = const { Cell::new(false) };
    /// `None` outside a run.
    static PANICS: RefCell<Option<Panics>> = const { RefCell::new(None) };
}

#[derive(Default)]
struct Panics {
    first: Option<CaughtPanic>,
    last_location: Option<String>,
}

pub(super) struct CaughtPanic {
    pub(super) message: String,
    pub(super) location: Option<String>,
    /// Whether this was the last panic of its run.
    pub(super) is_last: bool,
}

/// Runs `code`, and returns the panic that ends it. With `counts_caught`, it returns the first
/// panic even if a supervisor caught it. A `Script`'s panic skips the hook, so it does not count as
/// that first panic.
pub(super) fn catch(
    hides_panics: bool,
    counts_caught: bool,
    code: impl FnOnce(),
) -> Result<(), CaughtPanic> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            // A thread that is exiting may already have dropped its thread-locals.
            _ = PANICS.try_with(|panics| {
                panics
                    .borrow_mut()
                    .iter_mut()
                    .for_each(|panics| panics.record(info))
            });
            if !HIDES_PANICS.get() {
                earlier(info);
            }
        }));
    });
    let hid_panics = HIDES_PANICS.replace(hides_panics);
    let outer = PANICS.replace(Some(Panics::default()));
    let ended = panic::catch_unwind(AssertUnwindSafe(code));
    let panics = PANICS.replace(outer).unwrap_or_default();
    HIDES_PANICS.set(hid_panics);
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
