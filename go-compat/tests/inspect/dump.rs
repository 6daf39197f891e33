//! `runtime::dump()`.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use gosched::net::TcpListener;
use gosched::runtime::{self, Dump, GoroutineState, WaitReason, named, wait_idle};
use gosched::sync::WaitGroup;
use gosched::{Runtime, blocking, chan, go, spawn, time, yield_now};

fn states(dump: &Dump) -> Vec<String> {
    let goroutines = dump.goroutines().iter();
    goroutines.map(|it| it.state.to_string()).collect()
}

#[gosched::test(virtual_time)]
async fn a_dump_says_who_waits_where_and_for_how_long() {
    let (tx, rx) = chan::<()>(0);
    let line = line!() + 1;
    let reader = spawn(named("a \"reader\"\n", async move { rx.recv().await }));
    time::sleep(Duration::from_secs(90)).await;

    let dump = runtime::dump();
    let found = &dump.goroutines()[1];
    let GoroutineState::Waiting { reason, at } = found.state else {
        panic!("{dump}");
    };
    assert_eq!(
        (reason, at.file(), at.line()),
        (WaitReason::ChanReceive, file!(), line)
    );
    assert_eq!((found.id, found.started_at.line()), (reader.id(), line));
    let heading = format!(
        r#"goroutine {} "a \"reader\"\n" [chan receive, 1m30s]:"#,
        found.id
    );
    let expected = format!(
        "{heading}\n    waits at {at}\n    started at {}\n",
        found.started_at
    );
    assert!(dump.to_string().ends_with(&expected), "{dump}");
    tx.close();
}

#[gosched::test(virtual_time)]
async fn a_dump_follows_a_goroutine_through_its_states() {
    let ((tx, rx), (wake, woken)) = (chan::<()>(1), futures::channel::oneshot::channel::<()>());
    go(async move {
        rx.recv().await;
        _ = woken.await;
    });
    assert_eq!(states(&runtime::dump()), ["running", "runnable"]);
    wait_idle().await;
    assert_eq!(states(&runtime::dump()), ["running", "chan receive"]);
    tx.close();
    assert_eq!(states(&runtime::dump()), ["running", "runnable"]);
    wait_idle().await;
    assert_eq!(states(&runtime::dump()), ["running", "waiting"]);
    drop(wake);
    wait_idle().await;
    assert_eq!(states(&runtime::dump()), ["running"]);
}

#[gosched::test(virtual_time)]
async fn a_server_waits_at_the_line_of_its_accept_loop() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let line = line!() + 1;
    let server = spawn(async move { listener.next_connection().await });
    wait_idle().await;
    let dump = runtime::dump().to_string();
    let expected = format!("[IO wait]:\n    waits at {}:{line}:", file!());
    assert!(dump.contains(&expected), "{dump}");
    server.abort();
}

#[gosched::test(virtual_time)]
async fn a_name_lasts_as_long_as_its_future() {
    let name = || runtime::dump().goroutines()[0].name.clone().unwrap();
    assert_eq!(&*named("inner", async { name() }).await, "inner");
    assert_eq!(&*name(), "test");
}

#[test]
fn goroutines_queued_behind_a_stuck_worker_are_listed_and_still_run() {
    testkit::deadline(|| {
        let runtime = Runtime::builder().procs(1).max_threads(1).build().unwrap();
        let ((stuck, is_stuck), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let children = WaitGroup::new();
        let group = children.clone();
        runtime.go(async move {
            (0..1000).for_each(|_| group.go(async {}));
            stuck.send(()).unwrap();
            _ = released.recv();
        });
        is_stuck.recv().unwrap();
        for _ in 0..2 {
            let states = states(&runtime.handle().dump());
            assert!(states[0].starts_with("running"));
            assert_eq!(states[1..], ["runnable"; 1000]);
        }
        drop(release);
        children.wait_blocking();
    });
}

#[test]
fn a_blocking_call_shows_as_one() {
    let dump = testkit::on_procs(1, async { blocking(runtime::dump) });
    assert_eq!(states(&dump), ["blocking call"]);
}

#[test]
fn dumping_a_busy_runtime_loses_and_repeats_nothing() {
    testkit::on_each_runtime(|| async {
        let (workers, turns) = (WaitGroup::new(), Arc::new(AtomicUsize::new(0)));
        for _ in 0..300 {
            let turns = turns.clone();
            workers.go(async move {
                for _ in 0..20 {
                    spawn(yield_now()).await.unwrap();
                    turns.fetch_add(1, SeqCst);
                }
            });
        }
        while turns.load(SeqCst) < 300 * 20 {
            assert!(
                runtime::dump()
                    .goroutines()
                    .is_sorted_by(|a, b| a.id < b.id)
            );
            yield_now().await;
        }
        workers.wait().await;
        assert_eq!(turns.load(SeqCst), 300 * 20);
    });
}
