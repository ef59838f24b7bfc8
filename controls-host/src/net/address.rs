//! Listening addresses as people type them.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

pub(super) fn resolve(typed: &str) -> io::Result<SocketAddr> {
    let typed = typed.trim();
    let (host, port) = typed.rsplit_once(':').unwrap_or(("", typed));
    if typed.contains('/') {
        return Err(invalid("this is a URL or a path"));
    }
    if host.contains(':') && !host.starts_with('[') {
        return Err(invalid("an IPv6 address needs brackets and a port"));
    }
    let port: u16 = port
        .parse()
        .map_err(|_| invalid("it does not end in a port from 0 to 65535"))?;
    if matches!(host, "" | "*") {
        return Ok((Ipv4Addr::UNSPECIFIED, port).into());
    }
    // One address only: trying each in turn would hide a port in use behind the other IP version.
    let found = typed.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
    found.ok_or_else(|| invalid("the host has no address"))
}

fn invalid(reason: &str) -> io::Error {
    let message = format!("{reason}; write it like 8081, 127.0.0.1:8081 or [::]:8081");
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn the_usual_spellings_are_understood() {
        for (typed, meant) in [
            ("8081", "0.0.0.0:8081"),
            (":8081", "0.0.0.0:8081"),
            ("*:8081", "0.0.0.0:8081"),
            (" 127.0.0.1:8081\n", "127.0.0.1:8081"),
            ("localhost:8081", "127.0.0.1:8081"),
            ("[::]:8081", "[::]:8081"),
        ] {
            assert_eq!(resolve(typed).unwrap().to_string(), meant);
        }
    }

    #[test]
    fn a_malformed_address_is_told_what_is_wrong() {
        for (typed, cause) in [
            ("", "a port"),
            ("localhost", "a port"),
            ("127.0.0.1", "a port"),
            (":80810", "0 to 65535"),
            ("::1", "brackets"),
            ("http://localhost:8081", "URL"),
        ] {
            let message = resolve(typed).unwrap_err().to_string();
            assert!(message.contains(cause), "{typed}: {message}");
        }
    }
}
