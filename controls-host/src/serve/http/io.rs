//! A connection's socket, lent to hyper.
//!
//! After an upgrade, hyper hands the socket to a task that is not ours. The connection's subtask can
//! still end its input, see when it is let go, and close it.

use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{self, Poll, Waker, ready};

use controls_core::support::lock;
use hyper::rt::{Read, ReadBuf, ReadBufCursor, Write};

use super::activity::Activity;

pub(super) trait Io: Read + Write + Unpin + Send {}

impl<T: Read + Write + Unpin + Send> Io for T {}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Open,
    /// It ends once all that has arrived has been read.
    Ending,
    /// The latest read has found nothing. That may only be the executor's way to make a task yield.
    SeemsEmpty,
    Ended,
}

struct Shared {
    /// `None` once it is closed.
    io: Option<Box<dyn Io>>,
    input: Input,
    is_lent: bool,
    reader: Option<Waker>,
    writer: Option<Waker>,
    owner: Option<Waker>,
}

/// Dropping this closes the socket, whoever has borrowed it.
pub(super) struct OwnedIo(Arc<Mutex<Shared>>);

pub(super) struct LentIo {
    shared: Arc<Mutex<Shared>>,
    activity: Arc<Activity>,
    is_write_vectored: bool,
    has_written: bool,
}

pub(super) fn lend(io: Box<dyn Io>, activity: Arc<Activity>) -> (OwnedIo, LentIo) {
    let is_write_vectored = io.is_write_vectored();
    let shared = Arc::new(Mutex::new(Shared {
        io: Some(io),
        input: Input::Open,
        is_lent: true,
        reader: None,
        writer: None,
        owner: None,
    }));
    (
        OwnedIo(shared.clone()),
        LentIo {
            shared,
            activity,
            is_write_vectored,
            has_written: false,
        },
    )
}

impl OwnedIo {
    /// Resolves when the borrower has dropped its end.
    pub(super) async fn returned(&self) {
        poll_fn(|cx| {
            let mut shared = lock(&self.0);
            if !shared.is_lent {
                return Poll::Ready(());
            }
            remember(&mut shared.owner, cx);
            Poll::Pending
        })
        .await;
    }

    pub(super) fn end_input_when_empty(&self) {
        self.set_input(Input::Ending);
    }

    pub(super) fn end_input(&self) {
        self.set_input(Input::Ended);
    }

    fn set_input(&self, input: Input) {
        let mut shared = lock(&self.0);
        shared.input = input;
        let reader = shared.reader.take();
        drop(shared);
        reader.into_iter().for_each(Waker::wake);
    }

    /// Tells the peer that nothing follows what has been written.
    pub(super) async fn end_output(&self) {
        poll_fn(|cx| match &mut lock(&self.0).io {
            Some(io) => Pin::new(io).poll_shutdown(cx).map(drop),
            None => Poll::Ready(()),
        })
        .await;
    }

    /// Reads a little and throws it away. Returns whether the peer may send more.
    pub(super) async fn discard_input(&self) -> bool {
        poll_fn(|cx| {
            let (mut shared, mut bytes) = (lock(&self.0), [0; 4096]);
            let (Some(io), mut buffer) = (&mut shared.io, ReadBuf::new(&mut bytes)) else {
                return Poll::Ready(false);
            };
            let read = ready!(Pin::new(io).poll_read(cx, buffer.unfilled()));
            Poll::Ready(read.is_ok() && !buffer.filled().is_empty())
        })
        .await
    }
}

impl Drop for OwnedIo {
    fn drop(&mut self) {
        let mut shared = lock(&self.0);
        let io = shared.io.take();
        let waiting = shared
            .is_lent
            .then(|| [shared.reader.take(), shared.writer.take()]);
        drop((shared, io));
        waiting
            .into_iter()
            .flatten()
            .flatten()
            .for_each(Waker::wake);
    }
}

impl Drop for LentIo {
    fn drop(&mut self) {
        let mut shared = lock(&self.shared);
        shared.is_lent = false;
        let owner = shared.owner.take();
        drop(shared);
        owner.into_iter().for_each(Waker::wake);
    }
}

fn remember(slot: &mut Option<Waker>, cx: &task::Context<'_>) {
    match slot {
        Some(waker) => waker.clone_from(cx.waker()),
        None => *slot = Some(cx.waker().clone()),
    }
}

fn closed() -> io::Error {
    io::Error::new(
        ErrorKind::ConnectionAborted,
        "the server has closed the connection",
    )
}

impl Read for LentIo {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut task::Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let mut shared = lock(&self.shared);
        if shared.input == Input::Ended {
            return Poll::Ready(Ok(()));
        }
        let polled = Pin::new(shared.io.as_mut().ok_or_else(closed)?).poll_read(cx, buffer);
        match (shared.input, polled.is_ready()) {
            (Input::Open, true) => self.activity.has_read(),
            (Input::Open, false) => remember(&mut shared.reader, cx),
            (_, true) => shared.input = Input::Ending,
            (Input::Ending, false) => {
                shared.input = Input::SeemsEmpty;
                drop(shared);
                cx.waker().wake_by_ref();
            }
            (_, false) => {
                shared.input = Input::Ended;
                return Poll::Ready(Ok(()));
            }
        }
        polled
    }
}

impl LentIo {
    /// hyper does not say which protocol it has found, but its first byte does. HTTP/2 begins with the
    /// length of its settings, and HTTP/1 with a letter.
    fn note_protocol(&mut self, first_byte: impl FnOnce() -> Option<u8>) {
        if !self.has_written
            && let Some(byte) = first_byte()
        {
            self.has_written = true;
            self.activity.is_http2.store(byte == 0, Relaxed);
        }
    }

    fn note_written(&self, polled: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        // HTTP/2 also writes to answer pings, so there the response's chunks count instead.
        if polled.is_ready() && !self.activity.is_http2.load(Relaxed) {
            self.activity.has_sent();
        }
        polled
    }

    fn poll_output<T>(
        &self,
        cx: &mut task::Context<'_>,
        poll: impl FnOnce(Pin<&mut dyn Io>, &mut task::Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let shared = &mut *lock(&self.shared);
        let polled = poll(Pin::new(shared.io.as_deref_mut().ok_or_else(closed)?), cx);
        self.activity
            .is_write_blocked
            .store(polled.is_pending(), Relaxed);
        if polled.is_pending() {
            remember(&mut shared.writer, cx);
        }
        polled
    }
}

impl Write for LentIo {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut task::Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.note_protocol(|| bytes.first().copied());
        self.note_written(self.poll_output(cx, |io, cx| io.poll_write(cx, bytes)))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut task::Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.note_protocol(|| slices.iter().find_map(|slice| slice.first().copied()));
        self.note_written(self.poll_output(cx, |io, cx| io.poll_write_vectored(cx, slices)))
    }

    fn is_write_vectored(&self) -> bool {
        self.is_write_vectored
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        self.poll_output(cx, |io, cx| io.poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        self.poll_output(cx, |io, cx| io.poll_shutdown(cx))
    }
}
