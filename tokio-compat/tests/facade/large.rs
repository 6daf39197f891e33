//! Futures and closures that a stack has room for only a few copies of.

use std::hint::black_box;
use std::thread;

use tokio::runtime::{LocalRuntime, Runtime};
use tokio::task::{self, JoinSet, LocalSet};

use crate::each_flavor;

const SIZE: usize = 400_000;

async fn future() -> usize {
    let bytes = std::mem::MaybeUninit::<[u8; SIZE]>::uninit();
    task::yield_now().await;
    size_of_val(black_box(&bytes))
}

fn closure() -> impl FnOnce() -> usize + Send {
    let bytes = [0_u8; SIZE];
    move || black_box(&bytes).len()
}

/// Each entry point has a function of its own, and so a stack frame of its own.
const ENTRY_POINTS: &[fn(&Runtime, &LocalSet, &mut JoinSet<usize>)] = &[
    |_, _, _| drop(task::spawn(future())),
    |_, _, _| drop(task::spawn_local(future())),
    |_, _, _| drop(task::spawn_blocking(closure())),
    |runtime, _, _| drop(runtime.spawn(future())),
    |runtime, _, _| drop(runtime.spawn_blocking(closure())),
    |runtime, _, _| drop(runtime.handle().spawn(future())),
    |runtime, _, _| assert_eq!(runtime.block_on(future()), SIZE),
    |runtime, _, _| assert_eq!(runtime.handle().block_on(future()), SIZE),
    |runtime, local, _| assert_eq!(local.block_on(runtime, future()), SIZE),
    |_, local, _| drop(local.spawn_local(future())),
    |_, _, set| drop(set.spawn(future())),
    |_, _, set| drop(set.spawn_local(future())),
    |runtime, _, set| drop(set.spawn_on(future(), runtime.handle())),
    |_, local, set| drop(set.spawn_local_on(future(), local)),
    |_, _, _| assert_eq!(LocalRuntime::new().unwrap().block_on(future()), SIZE),
    |_, _, _| drop(LocalRuntime::new().unwrap().spawn_local(future())),
];

#[test]
fn every_entry_point_takes_a_large_future_on_a_threads_usual_stack() {
    let test = || {
        for mut builder in each_flavor() {
            let (runtime, local) = (builder.build().unwrap(), LocalSet::new());
            let (_runtime, _local, mut set) = (runtime.enter(), local.enter(), JoinSet::new());
            for start in ENTRY_POINTS {
                start(&runtime, &local, &mut set);
            }
            assert_eq!(local.block_on(&runtime, set.join_all()), [SIZE; 4]);
        }
    };
    testkit::deadline(move || {
        let thread = thread::Builder::new().stack_size(2 << 20).spawn(test);
        thread.unwrap().join().unwrap();
    });
}
