//! Keeps the panics of a search's runs out of the output. Other threads' panics print as before.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::Once;

use controls_core::Panic;

thread_local! {
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
    /// `None` outside a run.
    static PANICS: RefCell<Option<Panics>> = const { RefCell::new(None) };
}

#[derive(Default)]
struct Panics {
    first: Option<Caught>,
    last_place: Option<String>,
}

pub(super) struct Caught {
    pub(super) message: String,
    pub(super) place: Option<String>,
    /// No other panic followed it.
    pub(super) is_last: bool,
}

/// Returns the panic that ends `code`. With `counts_caught`, it returns the first panic of any kind,
/// even one that supervision has caught. A scripted panic skips the hook, and so is never that one.
pub(super) fn catch(
    is_quiet: bool,
    counts_caught: bool,
    code: impl FnOnce(),
) -> Result<(), Caught> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            // A thread that is ending may have dropped the cell.
            _ = PANICS.try_with(|panics| {
                panics
                    .borrow_mut()
                    .iter_mut()
                    .for_each(|panics| panics.note(info))
            });
            if !IS_QUIET.get() {
                earlier(info);
            }
        }));
    });
    let was_quiet = IS_QUIET.replace(is_quiet);
    let outer = PANICS.replace(Some(Panics::default()));
    let ended = panic::catch_unwind(AssertUnwindSafe(code));
    let panics = PANICS.replace(outer).unwrap_or_default();
    IS_QUIET.set(was_quiet);
    match (panics.first.filter(|_| counts_caught), ended) {
        (Some(first), _) => Err(first),
        (None, ended) => ended.map_err(|payload| Caught {
            message: message_of(&*payload),
            place: panics.last_place,
            is_last: true,
        }),
    }
}

impl Panics {
    fn note(&mut self, info: &PanicHookInfo<'_>) {
        self.last_place = info.location().map(ToString::to_string);
        match &mut self.first {
            Some(first) => first.is_last = false,
            vacant => {
                *vacant = Some(Caught {
                    message: message_of(info.payload()),
                    place: self.last_place.clone(),
                    is_last: true,
                })
            }
        }
    }
}

fn message_of(payload: &(dyn Any + Send)) -> String {
    Panic::from_payload(payload).message().to_owned()
}
