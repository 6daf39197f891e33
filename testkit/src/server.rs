//! A server in a child process.

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use crate::{DEADLINE, wait_until};

/// A running server whose first line of output ends with its address. Dropping it kills it.
#[derive(Debug)]
pub struct Server {
    process: Child,
    lines: Receiver<String>,
    address: Option<SocketAddr>,
}

impl Server {
    /// Starts `command`, and waits until it listens.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let spawned = command.stdout(Stdio::piped()).spawn();
        let mut process = spawned.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let stdout = BufReader::new(process.stdout.take().expect("piped above"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            (stdout.lines().map_while(Result::ok)).try_for_each(|l| sender.send(l))
        });
        let mut server = Self {
            process,
            lines,
            address: None,
        };
        server.address = server
            .line()
            .rsplit(' ')
            .next()
            .and_then(|word| word.parse().ok());
        server
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address.expect("an address on the first line")
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// The next line that it prints.
    #[track_caller]
    pub fn line(&self) -> String {
        self.lines.recv_timeout(DEADLINE).expect("a line of output")
    }

    /// A connection to it, whose calls fail after [`DEADLINE`].
    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.address()).expect("a connection");
        stream.set_read_timeout(Some(DEADLINE)).expect("a timeout");
        stream.set_write_timeout(Some(DEADLINE)).expect("a timeout");
        stream
    }

    /// Waits for it to exit by itself.
    pub fn wait(&mut self) -> ExitStatus {
        wait_until(|| self.process.try_wait().expect("our own child").is_some());
        self.process.wait().expect("our own child")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
