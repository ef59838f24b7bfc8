//! What a supervisor's and a controller's handles and builders have in common.

macro_rules! owner_api {
    ($owner:ident, $builder:ident, $weak:ident) => {
        impl $owner {
            /// One with the default settings, in the state `New`.
            pub fn new(runtime: Runtime) -> Self {
                Self::builder(runtime).build()
            }

            /// Launches the units in the order in which they were added, and returns at once. A
            /// second call has no effect.
            ///
            /// Beyond the first 256, units are launched in the background. A stop drops those that
            /// it finds unlaunched, which have never run.
            ///
            /// # Errors
            ///
            /// [`Error::Stopped`] once a stop has begun.
            pub fn start(&self) -> Result<(), Error> {
                self.node.update(|locked, now| locked.machine.start(now))
            }

            /// Where it is in its life.
            pub fn state(&self) -> State {
                self.node.lock().machine.state()
            }

            /// The runtime that it was given.
            pub fn runtime(&self) -> &Runtime {
                &self.node.runtime
            }

            /// A handle that does not keep it running, for its own units to hold.
            pub fn downgrade(&self) -> $weak {
                $weak(Arc::downgrade(&self.node))
            }
        }

        impl std::fmt::Debug for $owner {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let locked = self.node.lock();
                let (state, counts) = (locked.machine.state(), locked.machine.roster().counts());
                drop(locked);
                f.debug_struct(stringify!($owner)).field("state", &state).field("units", &counts).finish()
            }
        }

        #[doc = concat!("A handle to a [`", stringify!($owner), "`] that does not keep it running.")]
        #[derive(Clone, Debug)]
        pub struct $weak(std::sync::Weak<Handle>);

        impl $weak {
            /// A full handle, unless the last one has been dropped.
            pub fn upgrade(&self) -> Option<$owner> {
                self.0.upgrade().map(|node| $owner { node })
            }
        }

        impl $builder {
            /// Calls `callback` for each unit that fails for good.
            ///
            /// The calls come one at a time and in order, on a task of their own, and none is lost.
            /// A stop does not wait for them: what is queued is still delivered afterwards.
            pub fn on_failure<F, Fut>(mut self, mut callback: F) -> Self
            where
                F: FnMut(Failure) -> Fut + Send + 'static,
                Fut: Future<Output = ()> + Send + 'static,
            {
                self.on_failure = Some(Box::new(move |_, failure| Box::pin(callback(failure))));
                self
            }

            /// Like [`on_failure`](Self::on_failure), with a handle to the owner for each call. A
            /// callback that captured a handle instead would keep its owner running.
            pub fn on_failure_with<F, Fut>(mut self, mut callback: F) -> Self
            where
                F: FnMut($owner, Failure) -> Fut + Send + 'static,
                Fut: Future<Output = ()> + Send + 'static,
            {
                self.on_failure =
                    Some(Box::new(move |node, failure| Box::pin(callback($owner { node: Handle::of(node) }, failure))));
                self
            }
        }

        impl std::fmt::Debug for $builder {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($builder)).field("settings", &self.settings).finish_non_exhaustive()
            }
        }
    };
}

pub(super) use owner_api;
