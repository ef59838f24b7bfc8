//! Sends what the kernel holds back on a runtime's TCP sockets.
//!
//! Loopback delivers a write before the call returns, with one exception. Nagle's algorithm keeps
//! a small write until the last one is acknowledged, and the peer delays that for 40 ms of real
//! time. Every task would look idle meanwhile, and virtual time would jump to a time-out.
//!
//! tokio does not list its sockets, but Linux lists what an epoll instance watches.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;

use filedescriptor::FileDescriptor;

use rustix::fs::fstat;
use rustix::net::sockopt::set_tcp_nodelay;
use tokio::net::UnixDatagram;
use tokio::runtime::Handle;

pub(super) struct Sockets {
    /// The `fdinfo` of the runtime's epoll instance, or `None` without `/proc`.
    listing: Option<File>,
    /// Its lines for tokio's own descriptors.
    of_tokio: Vec<String>,
    /// Its text at the last flush.
    flushed: String,
    buffer: Vec<u8>,
}

impl Sockets {
    pub(super) fn new(handle: &Handle) -> Self {
        let mut sockets = Self {
            listing: None,
            of_tokio: Vec::new(),
            flushed: String::new(),
            buffer: vec![0; 1024],
        };
        let _entered = handle.enter();
        // The right instance is the one that watches this descriptor.
        let Ok(probe) = UnixDatagram::unbound() else {
            return sockets;
        };
        // Another runtime that is shutting down may still list the same number, but not the inode.
        let inode = format!(" ino:{:x} ", fstat(&probe).map_or(0, |stat| stat.st_ino));
        let probe = probe.as_raw_fd();
        // The runtime has just been built, so its descriptors are most likely just below.
        let all = std::iter::once_with(|| fs::read_dir("/proc/self/fd").into_iter().flatten());
        let all = all
            .flatten()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        for fd in (0..probe).rev().take(4).chain(all) {
            sockets.listing = File::open(format!("/proc/self/fdinfo/{fd}")).ok();
            let text = read(&sockets.listing, &mut sockets.buffer);
            if watched(text).any(|(fd, line)| fd == probe && line.contains(&inode)) {
                let others = watched(text).filter(|(fd, _)| *fd != probe);
                sockets.of_tokio = others.map(|(_, line)| line.to_owned()).collect();
                return sockets;
            }
        }
        sockets.listing = None;
        sockets
    }

    pub(super) fn may_be_open(&mut self) -> bool {
        self.listing.is_none()
            || watched(read(&self.listing, &mut self.buffer)).count() > self.of_tokio.len()
    }

    /// Turns Nagle's algorithm off on each new socket, which sends what it holds. Returns whether
    /// there was one.
    pub(super) fn flush(&mut self) -> bool {
        let text = read(&self.listing, &mut self.buffer);
        if text == self.flushed {
            return false;
        }
        let mut has_new = false;
        let old: std::collections::HashSet<_> = self.flushed.lines().collect();
        for (fd, line) in watched(text) {
            if !old.contains(line) && !self.of_tokio.iter().any(|own| own == line) {
                has_new = true;
                // The tasks that own these descriptors run on this thread, so none closes meanwhile.
                // The option fails on what is not a TCP socket, which needs none.
                _ = FileDescriptor::dup(&fd).map(|socket| set_tcp_nodelay(&socket, true));
            }
        }
        text.clone_into(&mut self.flushed);
        has_new
    }
}

/// Reads the whole listing. The kernel writes it afresh for each read from its start.
fn read<'a>(listing: &Option<File>, buffer: &'a mut Vec<u8>) -> &'a str {
    loop {
        let length = listing
            .as_ref()
            .map_or(0, |file| file.read_at(buffer, 0).unwrap_or(0));
        if length < buffer.len() {
            return std::str::from_utf8(&buffer[..length]).unwrap_or_default();
        }
        buffer.resize(2 * length, 0);
    }
}

/// Each watched descriptor, with its line. That has the inode, so it differs when a number is reused.
fn watched(listing: &str) -> impl Iterator<Item = (RawFd, &str)> {
    listing.lines().filter_map(|line| {
        let fd = line.strip_prefix("tfd:")?.split_whitespace().next()?;
        Some((fd.parse().ok()?, line))
    })
}
