//! `io::stdin`, in a child process whose input the test provides.

use std::io::{BufRead, BufReader, Seek, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;
use std::{env, process, thread};

use futures::future::join;
use gosched::io::{self, AsyncReadExt};
use gosched::{Runtime, time};
use testkit::{DEADLINE, deadline};

use crate::spawn_waiting;

/// The calling test, running again in a process that is killed if it is dropped.
struct Reader(Child, BufReader<ChildStdout>);

impl Reader {
    /// In the child this runs `body`, shuts the runtime down, and exits.
    fn start(input: Stdio, body: impl Future<Output = ()>) -> Self {
        const IN_CHILD: &str = "GOSCHED_TEST_READER";
        if env::var_os(IN_CHILD).is_some() {
            let runtime = Runtime::builder().procs(1).build().unwrap();
            runtime.block_on(body);
            _ = runtime.shutdown(2 * DEADLINE);
            process::exit(0);
        }
        let mut child = Command::new(env::current_exe().unwrap())
            .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
            .env(IN_CHILD, "1")
            .stdin(input)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    #[track_caller]
    fn expect(&mut self, words: &str) {
        let mut lines = (&mut self.1).lines();
        assert!(
            lines.any(|line| line.unwrap().ends_with(words)),
            "no {words:?}"
        );
    }

    fn type_in(&mut self, bytes: &[u8]) {
        self.0.stdin.as_ref().unwrap().write_all(bytes).unwrap();
    }

    /// Leaves its input open meanwhile.
    fn succeeds(mut self) {
        let _input = self.0.stdin.take();
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn cancelled_reads_lose_nothing_and_the_flags_stay() {
    deadline(|| {
        let mut reader = Reader::start(Stdio::piped(), async {
            let mut kept = io::stdin();
            for stdin in [&mut kept, &mut io::stdin()] {
                let mut buffer = [0; 64];
                let read = time::timeout(Duration::from_millis(1), stdin.read(&mut buffer));
                assert!(read.await.is_err());
            }
            #[cfg(unix)]
            assert!(
                !socket2::SockRef::from(&std::io::stdin())
                    .nonblocking()
                    .unwrap()
            );
            println!("gave up");
            let (mut first, mut rest) = ([0; 2], String::new());
            kept.read_exact(&mut first).await.unwrap();
            io::stdin().read_to_string(&mut rest).await.unwrap();
            println!("got {} and {rest}", first.escape_ascii());
        });
        reader.expect("gave up");
        reader.type_in(b"hello");
        drop(reader.0.stdin.take());
        reader.expect("got he and llo");
        reader.succeeds();
    });
}

#[test]
fn two_handles_share_the_input_and_a_waiting_one_holds_up_no_shutdown() {
    deadline(|| {
        let mut reader = Reader::start(Stdio::piped(), async {
            let byte = || async {
                let mut byte = [0];
                io::stdin().read_exact(&mut byte).await.unwrap();
                byte[0]
            };
            let (first, second) = (spawn_waiting(byte()).await, spawn_waiting(byte()).await);
            println!("waiting");
            let (first, second) = join(first, second).await;
            println!("sum {}", first.unwrap() + second.unwrap());
            drop(spawn_waiting(byte()).await);
        });
        reader.expect("waiting");
        reader.type_in(&[1, 2]);
        reader.expect("sum 3");
        reader.succeeds();
    });
}

#[test]
fn a_file_and_no_input_at_all_are_read_to_their_ends() {
    deadline(|| {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&[7; 200_000]).unwrap();
        file.rewind().unwrap();
        for (input, expected) in [(file.into(), "200000 bytes"), (Stdio::null(), " 0 bytes")] {
            let mut reader = Reader::start(input, async {
                let count = io::stdin().read_to_end(&mut Vec::new()).await.unwrap();
                println!("read {count} bytes");
            });
            reader.expect(expected);
            reader.succeeds();
        }
    });
}
