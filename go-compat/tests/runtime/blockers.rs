//! Real blocking calls on the only P, each of which ends only if another goroutine runs.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Barrier, Mutex, mpsc};

use gosched::{spawn, time};
use testkit::{DEADLINE, on_runtime};

use crate::support::*;

/// Runs `block` in a goroutine, and `release` in one that a timer wakes afterwards.
fn survives<B, R>(setup: impl Fn() -> (B, R))
where
    B: FnOnce() + Send + 'static,
    R: FnOnce() + Send + 'static,
{
    for inspect_threads in [true, false] {
        let (block, release) = setup();
        on_runtime(procs(1).inspect_threads(inspect_threads), async {
            let releaser = spawn(async {
                time::sleep(5 * MS).await;
                release();
            });
            block();
            releaser.await.unwrap();
        });
    }
}

#[test]
fn a_std_channel() {
    survives(|| {
        let (tx, rx) = mpsc::channel();
        (
            move || assert_eq!(rx.recv(), Ok(7)),
            move || tx.send(7).unwrap(),
        )
    });
}

#[test]
fn a_std_barrier() {
    survives(|| {
        let barrier = Arc::new(Barrier::new(2));
        let other = barrier.clone();
        (move || _ = barrier.wait(), move || _ = other.wait())
    });
}

#[test]
fn a_pipe() {
    survives(|| {
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        (
            move || reader.read_exact(&mut [0]).unwrap(),
            move || writer.write_all(b"!").unwrap(),
        )
    });
}

#[test]
fn std_net() {
    survives(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let serve = move || listener.accept().unwrap().0.write_all(b"hello").unwrap();
        let fetch = move || {
            let text = std::io::read_to_string(TcpStream::connect(address).unwrap());
            assert_eq!(text.unwrap(), "hello");
        };
        (serve, fetch)
    });
}

#[cfg(unix)]
#[test]
fn a_subprocess() {
    survives(|| {
        let (input, mut writer) = std::io::pipe().unwrap();
        let run = move || {
            let output = std::process::Command::new("cat").stdin(input).output();
            assert_eq!(output.unwrap().stdout, b"hello");
        };
        (run, move || writer.write_all(b"hello").unwrap())
    });
}

#[test]
fn files_that_are_synced() {
    survives(|| {
        let stop = Count::default();
        let release = stop.hook();
        let write = move || {
            let file = tempfile::tempfile_in(env!("CARGO_TARGET_TMPDIR"));
            let mut file = file.unwrap();
            while stop.get() == 0 {
                std::io::Seek::rewind(&mut file).unwrap();
                file.write_all(&[1; 4096]).unwrap();
                file.sync_all().unwrap();
            }
        };
        (write, release)
    });
}

#[test]
fn sqlite_waiting_for_another_connections_transaction() {
    survives(|| {
        let directory = tempfile::tempdir().unwrap();
        let open = || rusqlite::Connection::open(directory.path().join("test.db")).unwrap();
        let (holder, waiter) = (open(), open());
        holder
            .execute_batch("CREATE TABLE t (n); BEGIN EXCLUSIVE; INSERT INTO t VALUES (7)")
            .unwrap();
        let query = move || {
            waiter.busy_timeout(DEADLINE).unwrap();
            let read = waiter.query_row("SELECT n FROM t", [], |row| row.get(0));
            assert_eq!(read, Ok(7));
            drop((waiter, directory));
        };
        (query, move || holder.execute_batch("COMMIT").unwrap())
    });
}

#[test]
fn a_std_lock_whose_holder_waits_for_a_timer() {
    on_runtime(procs(1), async {
        let lock = Arc::new(Mutex::new(0));
        let waiters: Vec<_> = {
            let _held = lock.lock().unwrap();
            let add = |lock: Arc<Mutex<u32>>| spawn(async move { *lock.lock().unwrap() += 1 });
            let waiters = (0..20).map(|_| add(lock.clone())).collect();
            gosched::block_on(time::sleep(20 * MS));
            waiters
        };
        join_all(waiters).await;
        assert_eq!(*lock.lock().unwrap(), 20);
    });
}
