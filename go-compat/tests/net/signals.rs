//! Signals. Each test raises them in a process of its own.

use std::io::ErrorKind::InvalidInput;
use std::os::unix::process::ExitStatusExt;
use std::thread;

use gosched::block_on;
use gosched::context::Context;
use gosched::signal::{self, SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::low_level::raise;
use testkit::{DEADLINE, child, isolated};

use crate::assert_fails;

#[test]
fn each_listener_gets_the_signals_that_it_asked_for() {
    isolated(|| {
        let both = signal::notify([SIGUSR1, SIGUSR2]).unwrap();
        let second = signal::notify([SIGUSR2].iter()).unwrap();
        for signal in [SIGUSR1, SIGUSR2, SIGUSR1] {
            raise(signal).unwrap();
            assert_eq!(block_on(both.recv()), Some(signal));
        }
        assert_eq!(block_on(second.recv()), Some(SIGUSR2));
        assert!(second.try_recv().is_err());
    });
}

#[test]
fn the_first_signal_cancels_the_context_and_the_second_ends_the_process() {
    let finished = child(|| {
        let (ctx, _stop) =
            signal::notify_context(&Context::background(), [SIGINT, SIGTERM]).unwrap();
        raise(SIGTERM).unwrap();
        block_on(ctx.done());
        println!("{}", ctx.cause().unwrap());
        raise(SIGTERM).unwrap();
        thread::sleep(DEADLINE / 2);
    });
    assert!(finished.stdout.contains("received SIGTERM"), "{finished:?}");
    assert_eq!(finished.status.signal(), Some(SIGTERM));
}

#[test]
fn dropping_the_channel_restores_the_default_action() {
    let finished = child(|| {
        drop(signal::notify([SIGTERM]).unwrap());
        raise(SIGTERM).unwrap();
        thread::sleep(DEADLINE / 2);
    });
    assert_eq!(finished.status.signal(), Some(SIGTERM));
}

#[test]
fn a_signal_that_was_ignored_is_ignored_again() {
    isolated(|| {
        // Rust programs start with `SIGPIPE` ignored.
        drop(signal::notify([SIGPIPE]).unwrap());
        raise(SIGPIPE).unwrap();
        // Two rounds of delivery later, that one has certainly been dealt with.
        let later = signal::notify([SIGHUP]).unwrap();
        for _ in 0..2 {
            raise(SIGHUP).unwrap();
            assert_eq!(block_on(later.recv()), Some(SIGHUP));
        }
    });
}

#[test]
fn what_cannot_be_caught_is_named() {
    isolated(|| {
        assert_fails(signal::notify([0; 0]), InvalidInput, "at least one signal");
        for (signal, name) in [
            (SIGKILL, "SIGKILL"),
            (-1, "signal -1"),
            (127, "signal 127"),
            (999, "signal 999"),
        ] {
            assert_fails(
                signal::notify([signal]),
                InvalidInput,
                &format!("{name} cannot be caught"),
            );
        }
    });
}
