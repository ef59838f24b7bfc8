//! Keeps what each test's thread logs.

use std::cell::RefCell;
use std::io;
use std::sync::Once;

thread_local!(static LOG: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

struct ThreadLog;

impl io::Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| log.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The subscriber is global because scoped ones race with other tests over tracing's callsite cache.
pub(super) fn start_afresh() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        tracing_subscriber::fmt()
            .without_time()
            .with_target(false)
            .with_ansi(false)
            .with_writer(|| ThreadLog)
            .init();
    });
    LOG.take();
}

/// The lines logged so far that hold every one of `parts`, with quotes ignored.
pub(crate) fn logged(parts: &[&str]) -> Vec<String> {
    let log = LOG.with_borrow(|log| String::from_utf8_lossy(log).replace('"', ""));
    log.lines()
        .filter(|line| parts.iter().all(|part| line.contains(part)))
        .map(str::to_owned)
        .collect()
}
