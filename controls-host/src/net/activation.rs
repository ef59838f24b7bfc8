//! Finds a socket that systemd has passed in by its name.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::Relaxed;

use socket2::{Domain, Socket, Type};

use crate::inherited::{INHERITED, Inherited};

/// `None` if the caller is to bind a socket of its own.
pub(super) fn take(name: &str, domains: &[Domain]) -> io::Result<Option<Socket>> {
    let name = name.trim();
    let refuse = |kind, why: &str| {
        io::Error::new(
            kind,
            format!("cannot take the socket {name:?} from systemd: {why}"),
        )
    };
    let all = INHERITED.as_ref().map_err(|_| {
        refuse(
            ErrorKind::InvalidInput,
            "LISTEN_PID or LISTEN_FDS is not a number",
        )
    })?;
    let is_meant =
        |one: &&Inherited| one.name == name || one.name.strip_suffix(".socket") == Some(name);
    match all.iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [one] => {
            check_kind(&one.socket, domains).map_err(|why| refuse(ErrorKind::InvalidInput, why))?;
            one.is_taken.store(true, Relaxed);
            one.socket.try_clone().map(Some)
        }
        [] if all.iter().all(|one| one.is_taken.load(Relaxed)) => Ok(None),
        // Binding would leave the clients of a misnamed socket waiting for ever.
        [] => {
            let names: Vec<_> = all.iter().map(|one| &one.name).collect();
            let why = format!(
                "it has passed only {names:?}. Set FileDescriptorName={name} in the socket unit, or \
                 use `Listener::bind` for a socket that systemd does not open"
            );
            Err(refuse(ErrorKind::NotFound, &why))
        }
        _ => {
            let why = "several have that name. Give each ListenStream= a socket unit of its own";
            Err(refuse(ErrorKind::InvalidInput, why))
        }
    }
}

fn check_kind(socket: &Socket, domains: &[Domain]) -> Result<(), &'static str> {
    let (Ok(kind), Ok(domain)) = (socket.r#type(), socket.domain()) else {
        return Err("it is not a socket. Use ListenStream=");
    };
    if kind != Type::STREAM {
        Err("it is not a stream socket. Use ListenStream=")
    } else if !domains.contains(&domain) && domain == Domain::UNIX {
        Err("it is a Unix socket, and a TCP socket was asked for")
    } else if !domains.contains(&domain) {
        Err("it is a network socket, and another kind was asked for")
    } else if !socket.is_listener().unwrap_or(false) {
        Err("it is a connection and not a listener. Set Accept=no")
    } else {
        Ok(())
    }
}
