//! What a process owes its host, on any executor.
