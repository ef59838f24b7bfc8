//! Keeps a simulation's runtime current on its thread, so that a scenario's own body can use tokio.
//!
//! tokio's guards must be dropped in reverse order, and simulations may be dropped in any. So a
//! thread holds one guard, for the simulation that it used last.

use std::cell::RefCell;
use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Waker};

use controls_host::simulation;
use tokio::runtime::{self, Handle};

use super::process::Process;

thread_local! {
    static CONTEXT: RefCell<Context> = const { RefCell::new(Context { guard: None, live: Vec::new() }) };
}

struct Context {
    /// A guard borrows its handle, so a future that never ends holds the two together.
    guard: Option<Pin<Box<dyn Future<Output = ()>>>>,
    /// This thread's simulations. The last is the current one.
    live: Vec<(Handle, Arc<Process>)>,
}

impl Context {
    fn enter_last(&mut self) {
        self.guard = None;
        let last = self.live.last().cloned();
        let (handle, process) = last.unzip();
        simulation::replace(process.map(|process| process as _));
        self.guard = handle.map(|handle| {
            let mut guard = Box::pin(async move {
                let _entered = handle.enter();
                pending().await
            });
            _ = guard
                .as_mut()
                .poll(&mut task::Context::from_waker(Waker::noop()));
            guard as _
        });
    }

    fn position(&self, id: runtime::Id) -> Option<usize> {
        self.live
            .iter()
            .rposition(|(_, process)| process.tokio == id)
    }
}

pub(super) fn enter(handle: &Handle, process: &Arc<Process>) {
    _ = CONTEXT.try_with(|context| {
        let context = &mut *context.borrow_mut();
        let entry = match context.position(process.tokio) {
            Some(index) if index + 1 == context.live.len() => return,
            Some(index) => context.live.remove(index),
            None => (handle.clone(), process.clone()),
        };
        context.live.push(entry);
        context.enter_last();
    });
}

pub(super) fn leave(id: runtime::Id) {
    _ = CONTEXT.try_with(|context| {
        let context = &mut *context.borrow_mut();
        if let Some(index) = context.position(id) {
            context.live.remove(index);
            context.enter_last();
        }
    });
}

/// Whether this thread is in a tokio runtime that no simulation owns.
pub(crate) fn is_inside_other_runtime() -> bool {
    Handle::try_current()
        .is_ok_and(|handle| CONTEXT.with_borrow(|context| context.position(handle.id()).is_none()))
}
