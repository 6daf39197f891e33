//! Thread hooks that block, or that wait for the runtime itself.

use std::cell::Cell;
use std::io::Write;
use std::sync::mpsc;
use std::thread;

use gosched::runtime::{Builder, stats};
use gosched::{block_on, go, spawn, time};
use testkit::{deadline, on_runtime};

use crate::support::*;

/// What a hook may wait for.
const WAITS: [fn(); 4] = [
    || block_on(time::sleep(MS)),
    || {
        block_on(async {
            let (ours, mut peer) = connection().await;
            thread::spawn(move || peer.write_all(b"!"));
            // It fails if the runtime has shut down.
            _ = ours.read(&mut [0]).await;
        });
    },
    || _ = block_on(spawn(time::sleep(MS))),
    || {
        let (done, unannounced) = mpsc::channel();
        go(async move { _ = done.send(()) });
        _ = unannounced.recv();
    },
];

/// Has the runtime start threads, park them and wake them, and returns the most that it had.
fn exercise(builder: Builder) -> usize {
    on_runtime(builder, async {
        for _ in 0..3 {
            meeting(4, Count::block_until).await;
            time::sleep(2 * MS).await;
        }
        stats().peak_threads
    })
}

#[test]
fn every_start_hook_may_wait_for_the_runtime() {
    for wait in WAITS {
        let peak = exercise(procs(2).on_thread_start(wait));
        assert!(peak < 30, "{peak}");
    }
}

#[test]
fn a_start_hook_may_wait_with_no_monitor_or_few_threads() {
    for builder in [procs(1).monitor(false), no_spare_threads(2)] {
        for wait in [WAITS[0], WAITS[2]] {
            on_runtime(builder.clone().on_thread_start(wait), time::sleep(MS));
        }
    }
}

#[test]
fn goroutines_run_only_on_threads_that_are_through_a_hook_that_waits_for_a_timer_or_is_slow() {
    thread_local!(static IS_READY: Cell<bool> = const { Cell::new(false) });
    for wait in [WAITS[0], || thread::sleep(700 * MS)] {
        let builder = procs(1).on_thread_start(move || {
            wait();
            IS_READY.set(true);
        });
        let runtime = builder.build().unwrap();
        let asked = Vec::from_iter((0..100).map(|_| runtime.spawn(async { IS_READY.get() })));
        assert_eq!(deadline(|| block_on(join_all(asked))), [true; 100]);
    }
}

#[test]
fn a_start_hook_that_is_stuck_holds_up_neither_goroutines_nor_shutdown() {
    deadline(|| {
        let (calls, release) = (Count::default(), Count::default());
        let (called, released) = (calls.clone(), release.clone());
        let builder = procs(1).on_thread_start(move || {
            if called.add() == 1 {
                released.block_until(1);
            }
        });
        let runtime = builder.build().unwrap();
        calls.block_until(1);
        block_on(runtime.spawn(time::sleep(MS))).unwrap();
        assert_eq!(runtime.shutdown(MS), 1);
        release.add();
    });
}

#[test]
fn every_park_and_unpark_hook_may_wait_for_the_runtime() {
    for wait in WAITS {
        for builder in [
            procs(2).on_park(move |_| wait()),
            procs(2).on_unpark(move |_| wait()),
        ] {
            let peak = exercise(builder);
            assert!(peak < 30, "{peak}");
        }
    }
}

#[test]
fn a_park_or_unpark_hook_that_is_stuck_loses_its_p_and_is_not_called_again_meanwhile() {
    for parks in [true, false] {
        deadline(move || {
            let (calls, release) = (Count::default(), Count::default());
            let (called, released) = (calls.clone(), release.clone());
            let hook = move |_| {
                called.add();
                released.block_until(1);
            };
            let builder = if parks {
                procs(1).on_park(hook)
            } else {
                procs(1).on_unpark(hook)
            };
            let runtime = builder.build().unwrap();
            calls.block_until(1);
            for _ in 0..10 {
                block_on(runtime.spawn(time::sleep(MS))).unwrap();
            }
            assert_eq!(calls.get(), 1);
            release.add();
        });
    }
}

#[test]
fn every_stop_hook_may_wait_for_the_runtime_that_is_shutting_down() {
    for wait in [WAITS[0], WAITS[2], WAITS[3]] {
        let (starts, stops) = (Count::default(), Count::default());
        let stopped = stops.hook();
        let builder = procs(2).on_thread_start(starts.hook());
        exercise(builder.on_thread_stop(move || (wait(), stopped()).1));
        assert_eq!(starts.get(), stops.get());
    }
}
