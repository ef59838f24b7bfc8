//! A client with one connection a request and no retry, so that no failure is hidden.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};

use crate::process::PATIENCE;

/// Sends a request's head. `headers` are whole lines.
pub(crate) fn begin(address: SocketAddr, target: &str, headers: &str) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let head = format!("{target} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n{headers}\r\n");
    stream.write_all(head.as_bytes())?;
    Ok(stream)
}

/// Sends the body, and returns the response's status and body.
pub(crate) fn finish(mut stream: TcpStream, body: &str) -> io::Result<(u16, String)> {
    stream.write_all(body.as_bytes())?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    let parts = response
        .split_once("\r\n\r\n")
        .and_then(|(head, body)| Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned())));
    parts.ok_or_else(|| io::Error::other(format!("not a response: {response:?}")))
}

pub(crate) fn get(address: SocketAddr, path: &str) -> io::Result<(u16, String)> {
    finish(begin(address, &format!("GET {path}"), "")?, "")
}

/// `Ok` means that the service accepted the note.
pub(crate) fn add_note(address: SocketAddr, text: &str) -> io::Result<()> {
    let length = format!("Content-Length: {}\r\n", text.len());
    match finish(begin(address, "POST /notes", &length)?, text)? {
        (201, _) => Ok(()),
        other => Err(io::Error::other(format!("refused: {other:?}"))),
    }
}
