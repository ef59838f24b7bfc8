//! The traits that programs rely on, checked by compiling.

use std::fmt::Debug;

use controls_core::Controller;
use controls_host::{BlockingContext, Reload, Reloads};

const fn crosses_threads<T: Debug + Send + Sync + Unpin + 'static>() {}

const _: () = {
    crosses_threads::<BlockingContext>();
    crosses_threads::<Reload>();
    crosses_threads::<Reloads>();
    #[cfg(feature = "http")]
    crosses_threads::<controls_host::Probes>();
    #[cfg(feature = "metrics")]
    crosses_threads::<controls_host::Metrics>();
};

#[expect(dead_code, reason = "it only has to compile")]
fn futures_can_be_spawned(app: Controller, mut reloads: Reloads) {
    app.runtime().clone().spawn(async move {
        drop(reloads.recv().await);
        controls_host::run(app).await;
    });
}
