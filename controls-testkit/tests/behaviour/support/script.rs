//! Units that follow a script, and note "NAME start", "cancel", "end" and "hook" as they go.

use std::future::pending;
use std::{fmt, io};

use futures::future::BoxFuture;

use super::*;

/// What one run does. A number is how many milliseconds it takes first.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Act {
    /// Returns `Ok` as soon as it is cancelled.
    Serve,
    /// Returns `Ok` some time after it is cancelled.
    Linger(u64),
    /// Ignores its cancel.
    Hang,
    /// Hangs, and cannot even be dropped until the time has passed.
    Stuck(u64),
    Finish(u64),
    Fail(u64),
    FailForGood(u64),
    Crash(u64),
    FailOnCancel,
    CrashOnCancel,
    FinishOnDrain,
    AskForShutdown(u64),
}

/// The error of a scripted run. Its source is an [`io::Error`].
#[derive(Debug)]
pub(crate) struct Boom(io::Error);

impl Boom {
    pub(crate) fn boxed() -> BoxError {
        Box::new(Self(io::ErrorKind::ConnectionReset.into()))
    }
}

impl fmt::Display for Boom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("boom")
    }
}

impl std::error::Error for Boom {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0)
    }
}

pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

type Run = BoxFuture<'static, RunResult>;

impl World {
    /// A child whose nth run does the nth act. The last act repeats.
    pub(crate) fn child(&self, name: &str, acts: &[Act]) -> Child {
        Child::new(name, self.script(acts))
    }

    pub(crate) fn service(&self, name: &str, acts: &[Act]) -> Service {
        Service::new(name, self.script(acts))
    }

    pub(crate) fn script(&self, acts: &[Act]) -> impl Fn(Context) -> Run + Send + Sync + use<> {
        let acts = acts.to_vec();
        self.with(move |w, cx| {
            let act = acts[(cx.attempt() as usize).min(acts.len()) - 1];
            async move {
                w.note(format!("{} start", cx.name()));
                let _end = OnDrop(|| w.note(format!("{} end", cx.name())));
                w.perform(act, &cx).await
            }
        })
    }

    pub(crate) fn hook(&self, act: Act) -> impl Fn(Context) -> Run + Send + Sync + use<> {
        self.with(move |w, cx| async move {
            w.note(format!("{} hook", cx.name()));
            w.perform(act, &cx).await
        })
    }

    /// A run or hook that is handed this world.
    pub(crate) fn with<F, R>(&self, body: F) -> impl Fn(Context) -> Run + Send + Sync + use<F, R>
    where
        F: Fn(World, Context) -> R + Send + Sync,
        R: Future<Output = RunResult> + Send + 'static,
    {
        let w = self.clone();
        move |cx| body(w.clone(), cx).boxed()
    }

    async fn perform(&self, act: Act, cx: &Context) -> RunResult {
        match act {
            Serve | Linger(_) | Hang | FailOnCancel | CrashOnCancel => {
                cx.cancelled().await;
                self.note(format!("{} cancel", cx.name()));
            }
            FinishOnDrain => cx.draining().await,
            Stuck(time) => self.executor.stall_this_task(ms(time)),
            _ => {}
        }
        match act {
            Linger(time) | Finish(time) | Fail(time) | FailForGood(time) | Crash(time)
            | AskForShutdown(time)
                if time > 0 =>
            {
                cx.sleep(ms(time)).await
            }
            _ => {}
        }
        match act {
            Serve | Linger(_) | Finish(_) | FinishOnDrain => Ok(()),
            Hang | Stuck(_) => pending().await,
            Fail(_) | FailOnCancel => Err(Boom::boxed()),
            FailForGood(_) => Err(permanent(Boom::boxed())),
            Crash(_) | CrashOnCancel => panic!("crash"),
            AskForShutdown(_) => {
                cx.request_shutdown();
                Ok(())
            }
        }
    }
}
