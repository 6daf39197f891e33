//! One of the client's connections, over plain TCP or HTTP/1.1.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use anyhow::{Result, bail, ensure};
use workloads::service::{REPLY, Reply, Request};

/// Room for a reply with its HTTP head.
const BUFFER: usize = 256;

/// A connection that carries one request at a time.
pub struct Connection {
    pub stream: TcpStream,
    http: bool,
    buffer: [u8; BUFFER],
    filled: usize,
}

impl Connection {
    pub fn new(stream: TcpStream, http: bool) -> Self {
        Self {
            stream,
            http,
            buffer: [0; BUFFER],
            filled: 0,
        }
    }

    /// The socket's buffer is empty between requests, so this never has to wait.
    pub fn send(&mut self, request: Request) -> Result<()> {
        if self.http {
            let path = request.to_path();
            let head = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n");
            Ok(self.stream.write_all(head.as_bytes())?)
        } else {
            Ok(self.stream.write_all(&request.to_bytes())?)
        }
    }

    /// Reads once, and returns the reply if that completed it.
    pub fn receive(&mut self) -> Result<Option<Reply>> {
        ensure!(self.filled < BUFFER, "the reply is too long");
        match self.stream.read(&mut self.buffer[self.filled..]) {
            Ok(0) => bail!("the server hung up"),
            Ok(length) => self.filled += length,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            Err(error) => return Err(error.into()),
        }
        let reply = parse(&self.buffer[..self.filled], self.http)?;
        if reply.is_some() {
            self.filled = 0;
        }
        Ok(reply)
    }

    /// Makes one request and checks the answer, while the socket is still a blocking one.
    pub fn ask(&mut self, request: Request) -> Result<()> {
        self.send(request)?;
        loop {
            if let Some(reply) = self.receive()? {
                return check(reply, request.id, request.expected());
            }
        }
    }
}

/// Fails unless the reply is to this request and has this answer.
pub fn check(reply: Reply, id: u64, answer: u64) -> Result<()> {
    ensure!(
        (reply.id, reply.answer) == (id, answer),
        "request {id} should be answered with {answer}, not {reply:?}"
    );
    Ok(())
}

fn parse(mut bytes: &[u8], http: bool) -> Result<Option<Reply>> {
    if http {
        let Some(head) = bytes.windows(4).position(|four| four == b"\r\n\r\n") else {
            return Ok(None);
        };
        ensure!(bytes.starts_with(b"HTTP/1.1 200 "), "the status is not 200");
        bytes = &bytes[head + 4..];
    }
    ensure!(bytes.len() <= REPLY, "the reply is too long");
    Ok(bytes.try_into().ok().map(Reply::from_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEVENTH: Reply = Reply {
        id: 7,
        answer: 8,
        slices: 9,
    };

    #[test]
    fn a_reply_counts_once_it_is_whole() {
        for (head, http) in [("", false), ("HTTP/1.1 200 OK\r\na: b\r\n\r\n", true)] {
            let bytes = [head.as_bytes(), &SEVENTH.to_bytes()].concat();
            for length in 0..bytes.len() {
                assert_eq!(parse(&bytes[..length], http).unwrap(), None);
            }
            assert_eq!(parse(&bytes, http).unwrap(), Some(SEVENTH));
        }
    }

    #[test]
    fn a_wrong_reply_voids_the_run() {
        assert!(parse(b"HTTP/1.1 500 Oops\r\n\r\n", true).is_err());
        assert!(parse(&[0; REPLY + 1], false).is_err());
        assert!(check(SEVENTH, 7, 8).is_ok());
        assert!(check(SEVENTH, 6, 8).is_err() && check(SEVENTH, 7, 9).is_err());
    }
}
