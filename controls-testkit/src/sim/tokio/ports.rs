//! Keeps a long search from using up the machine's ports.
//!
//! A closed connection keeps its port for a minute of real time, and a search can close thousands
//! in a second. Other processes draw on the same ports, so this samples them instead of counting.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, socket_with};

const SAMPLES: u32 = 32;
const MOST_TAKEN: usize = 22;
/// A little over `TIME_WAIT`. Ports that are taken for longer are not ours.
const LONGEST_WAIT: Duration = Duration::from_secs(65);

pub(super) fn wait_until_free() {
    let Some((low, high)) = ephemeral_ports() else {
        return;
    };
    // Linux gives odd ports to listeners and even ones to clients. An odd stride samples both.
    let stride = ((high - low) / SAMPLES).saturating_sub(1) | 1;
    let sample = (0..SAMPLES).filter_map(|nth| u16::try_from(low + nth * stride).ok());
    let start = Instant::now();
    while sample.clone().filter(|port| is_taken(*port)).count() > MOST_TAKEN
        && start.elapsed() < LONGEST_WAIT
    {
        thread::sleep(Duration::from_millis(250));
    }
}

fn ephemeral_ports() -> Option<(u32, u32)> {
    let range = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").ok()?;
    let mut ends = range.split_whitespace().map(str::parse);
    Some((ends.next()?.ok()?, ends.next()?.ok()?))
}

/// std's listener sets `SO_REUSEADDR`, with which a port in `TIME_WAIT` would count as free.
fn is_taken(port: u16) -> bool {
    let socket = socket_with(
        AddressFamily::INET,
        SocketType::STREAM,
        SocketFlags::CLOEXEC,
        None,
    );
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    socket.and_then(|socket| bind(socket, &address)) == Err(Errno::ADDRINUSE)
}
