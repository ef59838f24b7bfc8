//! Copies a program's output to the log, line by line and in bounded memory.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::ready;
use std::time::Duration;

use controls_core::{Context, Logger};
use futures_channel::oneshot;
use futures_lite::AsyncRead;
use tracing::Level;

use super::timeout;
use crate::HostLogger;

/// A longer line is logged in pieces.
const LONGEST_LINE: usize = 16 * 1024;
const TAIL_LINES: usize = 5;
const LONGEST_TAIL_LINE: usize = 400;
/// How long the program waits for the subscriber. After that its lines are dropped until that returns.
const PATIENCE: Duration = Duration::from_secs(1);

/// The last lines that were not blank.
#[derive(Default)]
pub(super) struct Tail(VecDeque<String>);

impl Tail {
    fn extend(&mut self, lines: &[String]) {
        let tail = &mut self.0;
        let newest = lines.iter().rev().filter(|line| !line.trim().is_empty());
        for line in newest
            .take(TAIL_LINES)
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
        {
            tail.push_back(line[..line.floor_char_boundary(LONGEST_TAIL_LINE)].into());
        }
        let excess = tail.len().saturating_sub(TAIL_LINES);
        tail.drain(..excess);
    }

    pub(super) fn into_lines(self) -> Vec<String> {
        self.0.into()
    }
}

pub(super) struct Output<'a> {
    cx: &'a Context,
    ready_line: Option<&'a str>,
}

impl<'a> Output<'a> {
    pub(super) fn new(cx: &'a Context, ready_line: Option<&'a str>) -> Self {
        Self { cx, ready_line }
    }

    pub(super) async fn copy(
        &self,
        pipe: Option<impl AsyncRead + Unpin>,
        stream: &'static str,
        mut tail: Option<&mut Tail>,
    ) {
        let Some(mut pipe) = pipe else { return };
        let (mut unread, mut ready_line, mut is_open) = (Vec::new(), self.ready_line, true);
        let mut log = Log {
            cx: self.cx,
            stream,
            logging: None,
            dropped: 0,
        };
        while is_open {
            is_open = read(&mut pipe, &mut unread).await;
            let lines = take_lines(&mut unread, is_open);
            if ready_line
                .take_if(|text| lines.iter().any(|line| line.contains(*text)))
                .is_some()
            {
                self.cx.ready();
            }
            if let Some(tail) = &mut tail {
                tail.extend(&lines);
            }
            log.write(lines).await;
            self.cx.runtime().yield_now().await;
        }
    }
}

/// Returns whether more may follow. The buffer is on the stack, so a silent program costs none.
async fn read(pipe: &mut (impl AsyncRead + Unpin), unread: &mut Vec<u8>) -> bool {
    poll_fn(|cx| {
        let mut buffer = [0; LONGEST_LINE];
        let length = ready!(Pin::new(&mut *pipe).poll_read(cx, &mut buffer)).unwrap_or(0);
        unread.extend_from_slice(&buffer[..length]);
        (length > 0).into()
    })
    .await
}

fn take_lines(unread: &mut Vec<u8>, is_open: bool) -> Vec<String> {
    let whole = unread
        .iter()
        .rposition(|byte| *byte == b'\n')
        .map_or(0, |end| end + 1);
    let keeps_rest = is_open && unread.len() - whole < LONGEST_LINE;
    let rest = unread.split_off(if keeps_rest { whole } else { unread.len() });
    let taken = std::mem::replace(unread, rest);
    String::from_utf8_lossy(&taken)
        .lines()
        .map(escape)
        .collect()
}

/// A control character could forge a line of the log, or steer a terminal.
fn escape(line: &str) -> String {
    let mut text = String::with_capacity(line.len());
    for c in line.chars() {
        match c.is_control() && c != '\t' {
            true => text.extend(c.escape_default()),
            false => text.push(c),
        }
    }
    text
}

/// Keeps at most one batch of lines with the subscriber.
struct Log<'a> {
    cx: &'a Context,
    stream: &'static str,
    /// Its sender is dropped when the last batch has been logged.
    logging: Option<oneshot::Receiver<()>>,
    dropped: usize,
}

impl Log<'_> {
    /// With no lines, it only reports those that were dropped.
    async fn write(&mut self, lines: Vec<String>) {
        if lines.is_empty() && self.dropped == 0 {
            return;
        }
        if let Some(logging) = &mut self.logging {
            if self.dropped == 0 {
                timeout(PATIENCE, &mut *logging).await;
            }
            if logging.try_recv() == Ok(None) {
                self.dropped += lines.len();
                return;
            }
        }
        let (done, logging) = oneshot::channel();
        self.logging = Some(logging);
        let (unit, stream, dropped) = (
            self.cx.path(),
            self.stream,
            std::mem::take(&mut self.dropped),
        );
        HostLogger.log(Level::INFO, Box::new(move || {
            let (_done, unit) = (done, unit.to_string());
            if dropped > 0 {
                tracing::warn!(target: "controls::program", unit, stream, "{dropped} lines were dropped, since the subscriber was blocked");
            }
            for line in lines {
                tracing::info!(target: "controls::program", unit, stream, "{line}");
            }
        }));
    }
}
