//! What a supervisor's and a controller's handles and builders have in common.

macro_rules! owner_api {
    ($owner:ident, $builder:ident, $weak:ident, $settings:ident) => {
        impl $owner {
            /// One with the default settings, in the state `New`.
            pub fn new(runtime: Runtime) -> Self {
                Self::builder(runtime).build()
            }

            /// Starts the units in the order in which they were added, and returns at once. A
            /// second call has no effect.
            ///
            /// Beyond the first 256, units are started in the background. A stop drops those that
            /// have not been started yet.
            ///
            /// # Errors
            ///
            /// [`Error::Stopped`] once a stop has begun, and [`Error::InvalidSetting`] for a
            /// supervisor with a limit that makes no sense.
            pub fn start(&self) -> Result<(), Error> {
                crate::driver::lifecycle::start(&self.owner)
            }

            /// Where it is in its life.
            pub fn state(&self) -> State {
                self.owner.lock().machine.state()
            }

            /// The runtime that it was given.
            pub fn runtime(&self) -> &Runtime {
                &self.owner.runtime
            }

            /// Stops the unit's run and starts another, or ends its backoff, and returns at once. The
            /// stop hook runs in between, and the restart policy is not charged. A unit that has ended runs
            /// again if it was marked `keep_closure`.
            ///
            /// # Errors
            ///
            /// There is no such unit, it has ended permanently or can run only once, or a stop has begun.
            pub fn restart(&self, name: impl AsRef<str>) -> Result<(), Error> {
                let name = name.as_ref();
                self.owner.update(|locked, now| locked.machine.restart(name, now))
            }

            /// How many of its units are in each state. This costs the same for any number of them.
            pub fn counts(&self) -> crate::report::Counts {
                self.owner.lock().machine.units().counts()
            }

            /// A snapshot of it and of everything beneath it. This visits each unit, so for very many
            /// nested owners use [`Monitor::tree_yielding`](crate::Monitor::tree_yielding).
            pub fn tree(&self) -> crate::Tree {
                self.monitor().tree()
            }

            /// Subscribes to the lifecycle events of it and of everything beneath it.
            pub fn events(&self) -> crate::Events {
                self.monitor().events()
            }

            /// A read-only view that does not keep it running.
            pub fn monitor(&self) -> crate::Monitor {
                super::monitor::Monitor(Arc::clone(&**self.owner))
            }

            /// A handle that does not keep it running, for its own units to hold.
            pub fn downgrade(&self) -> $weak {
                $weak(Arc::downgrade(&self.owner))
            }
        }

        impl From<&$owner> for crate::Monitor {
            fn from(owner: &$owner) -> Self {
                owner.monitor()
            }
        }

        impl std::fmt::Debug for $owner {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let locked = self.owner.lock();
                let (state, counts) = (locked.machine.state(), locked.machine.units().counts());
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
                self.0.upgrade().map(|owner| $owner { owner })
            }
        }

        impl $builder {
            /// Replaces all settings that are plain values, such as with those read from a file.
            pub fn settings(mut self, settings: $settings) -> Self {
                self.settings = settings;
                self
            }

            /// Calls `callback` for each unit that fails permanently.
            ///
            /// The calls come one at a time and in order, on a task of their own, and none is lost.
            /// A stop does not wait for them: what is queued is still delivered afterwards, and
            /// [`Monitor::delivered`](crate::Monitor::delivered) waits for that.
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
                    Some(Box::new(move |owner, failure| Box::pin(callback($owner { owner: Handle::of(owner) }, failure))));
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
