use core::fmt;

/// Declares a plain enum whose variants each have one word for logs, metrics and JSON.
macro_rules! worded_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$doc])* $variant,)*
        }

        impl $name {
            /// Every value, in the order of declaration.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The value as one word.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        #[cfg(feature = "serde")]
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

worded_enum! {
    /// Where a supervisor or a controller is in its life. It goes through these once, in order.
    State {
        /// Not started.
        New = "new",
        /// Started.
        Running = "running",
        /// The stop has begun.
        Stopping = "stopping",
        /// Every unit has ended or been abandoned. An owner that is stopped before its start has
        /// this state at once, while its cleanups may still run.
        Stopped = "stopped",
    }
}

worded_enum! {
    /// Where a child or a service is in its life.
    ChildState {
        /// Waiting for its owner to start it, or for what its [`WaitReason`] says.
        Pending = "pending",
        /// A run is under way.
        Running = "running",
        /// Waiting to be restarted.
        Backoff = "backoff",
        /// Cancelled, and winding down.
        Stopping = "stopping",
        /// Finished or stopped.
        Stopped = "stopped",
        /// Failed with no restart left.
        Failed = "failed",
        /// Its thread is stuck, so it could not be aborted, or what a failed run left behind did not
        /// end in time.
        Abandoned = "abandoned",
    }
}

worded_enum! {
    /// Why a run was cancelled.
    #[non_exhaustive]
    StopReason {
        /// Its owner is stopping.
        Shutdown = "shutdown",
        /// It is being removed from its supervisor.
        Detach = "detach",
        /// Its probes or its heartbeat failed too often in a row.
        Unhealthy = "unhealthy",
        /// A service that it is bound to, or a resource that it needs, is restarting or has failed.
        Dependency = "dependency",
        /// The run ended by itself.
        Ended = "ended",
        /// Its owner asked for a restart.
        Restart = "restart",
        /// A child of the same name is to take its place.
        Replace = "replace",
        /// It is being paused.
        Pause = "pause",
        /// The condition that it runs under no longer holds.
        Condition = "condition",
        /// Its run or its job has reached its time limit.
        Timeout = "timeout",
    }
}

worded_enum! {
    /// Why a unit that could run does not.
    #[non_exhaustive]
    WaitReason {
        /// It has been paused.
        Paused = "paused",
        /// The condition that it runs under does not hold.
        Condition = "condition",
        /// A resource that it needs is not live.
        Resource = "resource",
        /// As many of its siblings are running as their supervisor allows.
        Capacity = "capacity",
    }
}

worded_enum! {
    /// How a unit's stop ended.
    StopKind {
        /// It wound down by itself in time.
        Clean = "clean",
        /// Its futures were dropped unfinished.
        Aborted = "aborted",
        /// Its thread is stuck, so its futures could not be dropped.
        Abandoned = "abandoned",
    }
}

worded_enum! {
    /// The verdict on one entry of a health report.
    HealthStatus {
        /// All is well.
        Ok = "OK",
        /// Worth a look, but it passes every gate.
        Degraded = "DEGRADED",
        /// It makes the whole report unhealthy.
        Error = "ERROR",
    }
}

worded_enum! {
    /// The kinds of owner.
    #[non_exhaustive]
    OwnerKind {
        /// It runs children.
        Supervisor = "supervisor",
        /// It runs services.
        Controller = "controller",
    }
}
