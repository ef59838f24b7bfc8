//! Keeps the panics of a search's runs out of the output. Other threads' panics print as before.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use controls_core::Panic;

thread_local! {
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
    static LAST_PLACE: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub(super) struct Caught {
    pub(super) message: String,
    pub(super) place: Option<String>,
}

pub(super) fn catch(is_quiet: bool, code: impl FnOnce()) -> Result<(), Caught> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            // A thread that is ending may have dropped the cell.
            _ = LAST_PLACE.try_with(|last| last.replace(info.location().map(ToString::to_string)));
            if !IS_QUIET.get() {
                earlier(info);
            }
        }));
    });
    let was_quiet = IS_QUIET.replace(is_quiet);
    LAST_PLACE.take();
    let ended = panic::catch_unwind(AssertUnwindSafe(code));
    IS_QUIET.set(was_quiet);
    ended.map_err(|payload| Caught {
        message: Panic::from_payload(&*payload).message().to_owned(),
        place: LAST_PLACE.take(),
    })
}
