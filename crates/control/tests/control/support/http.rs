//! Just enough HTTP to read a status page.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream},
};

/// The status and the body.
pub(crate) fn get(address: SocketAddr, path: &str) -> io::Result<(u16, String)> {
    let mut socket = TcpStream::connect(address)?;
    socket.set_read_timeout(Some(super::PATIENCE))?;
    socket.write_all(format!("GET {path} HTTP/1.1\r\nhost: test\r\nconnection: close\r\n\r\n").as_bytes())?;
    let mut response = Vec::new();
    socket.read_to_end(&mut response)?;
    let mut rest = &response[..];
    let head = take_until(&mut rest, b"\r\n\r\n")?;
    let mut body = Vec::new();
    while head.contains("transfer-encoding: chunked") && !rest.is_empty() {
        let size = usize::from_str_radix(&take_until(&mut rest, b"\r\n")?, 16).unwrap();
        body.extend(&rest[..size]);
        rest = &rest[size + 2..];
    }
    body.extend(rest);
    Ok((head.split(' ').nth(1).unwrap().parse().unwrap(), String::from_utf8_lossy(&body).into_owned()))
}

fn take_until(bytes: &mut &[u8], end: &[u8]) -> io::Result<String> {
    let position = bytes.windows(end.len()).position(|window| window == end).ok_or(io::ErrorKind::UnexpectedEof)?;
    let text = String::from_utf8_lossy(&bytes[..position]).into_owned();
    *bytes = &bytes[position + end.len()..];
    Ok(text)
}
