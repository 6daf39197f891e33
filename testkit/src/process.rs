//! Child processes, for tests of exits, signals, limits and process-wide counts.

use std::io::Read;
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::DEADLINE;

const IN_CHILD: &str = "GOSCHED_TEST_CHILD";

/// How a child process ended, and what it printed.
#[derive(Debug)]
pub struct Finished {
    /// Its exit status.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

/// Runs `command` to its end, and kills it and fails if it outlasts [`DEADLINE`].
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    fn collect(mut pipe: impl Read + Send + 'static) -> thread::JoinHandle<String> {
        thread::spawn(move || {
            let mut bytes = Vec::new();
            pipe.read_to_end(&mut bytes).expect("a readable pipe");
            String::from_utf8_lossy(&bytes).into_owned()
        })
    }

    let spawned = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut process = spawned.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let stdout = collect(process.stdout.take().expect("piped above"));
    let stderr = collect(process.stderr.take().expect("piped above"));
    let start = Instant::now();
    while process.try_wait().expect("our own child").is_none() && start.elapsed() < DEADLINE {
        thread::sleep(Duration::from_millis(1));
    }
    let hung = start.elapsed() >= DEADLINE;
    if hung {
        process.kill().expect("our own child");
    }
    let finished = Finished {
        status: process.wait().expect("our own child"),
        stdout: stdout.join().expect("the reader of stdout"),
        stderr: stderr.join().expect("the reader of stderr"),
    };
    assert!(!hung, "{command:?} hung: {finished:#?}");
    finished
}

/// Runs the calling test again in a new process, where `body` runs and the process exits.
///
/// A test may call this many times, but always with the same `body`: the child runs the first.
#[track_caller]
pub fn child(body: impl FnOnce()) -> Finished {
    child_with(&[], body)
}

/// Like [`child`], with environment variables.
#[track_caller]
pub fn child_with(variables: &[(&str, &str)], body: impl FnOnce()) -> Finished {
    if env::var_os(IN_CHILD).is_some() {
        body();
        process::exit(0);
    }
    let thread = thread::current();
    let test = thread.name().expect("a test's thread has the test's name");
    let finished = run(
        Command::new(env::current_exe().expect("the test's own path"))
            .args([test, "--exact", "--nocapture"])
            .env(IN_CHILD, "1")
            .env("RUST_BACKTRACE", "0")
            .envs(variables.iter().copied()),
    );
    assert!(
        finished.stdout.contains("running 1 test"),
        "no test is named {test}"
    );
    finished
}

/// Runs `body` alone in a new process, and fails if it does.
#[track_caller]
pub fn isolated(body: impl FnOnce()) {
    let finished = child(body);
    assert!(
        finished.status.success(),
        "{}: {}",
        finished.status,
        finished.stderr
    );
}

/// The command that starts an example, which `cargo test` has built beside the tests.
pub fn example(name: &str) -> Command {
    let test = env::current_exe().expect("the test's own path");
    let profile = test
        .ancestors()
        .nth(2)
        .expect("tests are in `<profile>/deps`");
    Command::new(profile.join("examples").join(name))
}
