//! A forked child has the parent's handlers and descriptors, and none of its threads.
#![allow(unsafe_code)]

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use std::thread;

use gosched::signal::{self, SIGALRM, SIGQUIT, SIGTERM};
use gosched::{blocking, go, spawn, time};
use testkit::{child_with, isolated, on_procs};

use crate::support::*;

/// Runs `body` in a forked child, which then exits through the C library's handlers.
fn forked(body: impl FnOnce()) -> ExitStatus {
    // SAFETY: each test's `body` only makes system calls.
    unsafe {
        let (child, mut status) = (libc::fork(), 0);
        if child == 0 {
            libc::signal(SIGALRM, libc::SIG_DFL);
            libc::alarm(20);
            body();
            libc::exit(0);
        }
        assert_eq!(libc::waitpid(child, &raw mut status, 0), child);
        ExitStatus::from_raw(status)
    }
}

fn raise(signal: i32) {
    _ = signal_hook::low_level::raise(signal);
}

#[test]
fn a_child_can_exit_whatever_the_runtime_was_doing() {
    let finished = child_with(&[("GOSCHED_TRACE", "/dev/null")], || {
        on_procs(2, async {
            for _ in 0..4 {
                go(async {
                    loop {
                        _ = gosched::runtime::stats();
                        time::sleep(MS / 20).await;
                        thread::sleep(MS / 5);
                    }
                });
            }
            blocking(|| (0..300).for_each(|_| assert!(forked(|| {}).success())));
        });
    });
    assert!(finished.status.success(), "{finished:#?}");
}

#[test]
fn a_child_adds_nothing_to_the_parents_trace() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("trace.json");
    let finished = child_with(&[("GOSCHED_TRACE", path.to_str().unwrap())], || {
        on_procs(1, async {
            let once = gosched::runtime::named("only once", async {});
            spawn(once).await.unwrap();
            assert!(forked(|| {}).success());
        });
    });
    assert!(finished.status.success(), "{finished:#?}");
    let trace = std::fs::read_to_string(path).unwrap();
    assert_eq!(trace.matches("only once").count(), 1, "{trace}");
}

#[test]
fn a_signal_to_a_child_has_its_earlier_effect_there_and_none_in_the_parent() {
    #[gosched::main]
    async fn main() {
        let signals = signal::notify([SIGTERM]).unwrap();
        for signal in [SIGQUIT, SIGTERM] {
            assert_eq!(forked(|| raise(signal)).signal(), Some(signal));
        }
        let quits = signal::notify([SIGQUIT]).unwrap();
        assert_eq!(forked(|| raise(SIGQUIT)).signal(), Some(SIGQUIT));
        raise(SIGQUIT);
        assert_eq!(quits.recv().await, Some(SIGQUIT));
        assert!(signals.is_empty() && quits.is_empty());
    }
    isolated(|| {
        let none = rustix::process::Rlimit {
            current: Some(0),
            maximum: Some(0),
        };
        rustix::process::setrlimit(rustix::process::Resource::Core, none).unwrap();
        // SAFETY: it installs no handler. A shell has a background job ignore this signal.
        unsafe { libc::signal(SIGQUIT, libc::SIG_DFL) };
        assert_eq!(main(), ExitCode::SUCCESS);
    });
}
