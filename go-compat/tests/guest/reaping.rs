//! What a child costs while it runs, and what it leaves behind.

use std::fs;
use std::io::ErrorKind::TimedOut;
use std::sync::Arc;

use gosched::context::Context;
use gosched::process::{Command, Stdio};
use gosched::runtime::{num_goroutine, stats};
use gosched::{spawn, time};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use testkit::{child_with, isolated, on_procs};

use crate::confinement::*;
use crate::support::*;

/// Counts one that has ended and has not been reaped.
fn has_children() -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::All, options).err() != Some(Errno::CHILD)
}

async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        time::sleep(MS).await;
    }
}

fn entries(directory: &str) -> usize {
    fs::read_dir(directory).unwrap().count()
}

/// Runs `test` in each way that a child's end can be noticed.
fn with_each_watch<F: Future<Output = ()> + Send + 'static>(test: fn() -> F) {
    for refused in ["nothing", "pidfd"] {
        let finished = child_with(&[("REFUSED", refused)], || {
            if std::env::var("REFUSED").unwrap() == "pidfd" {
                filter(&[libc::SYS_pidfd_open], REFUSE, ALLOW);
            }
            on_procs(2, test());
        });
        assert!(finished.status.success(), "{refused}: {finished:#?}");
    }
}

#[test]
fn a_hundred_children_hold_no_thread_each_and_leave_nothing_behind() {
    with_each_watch(|| async {
        let (input, keep_open) = std::io::pipe().unwrap();
        let (input, started) = (Arc::new(input), Count::default());
        let run = |_| {
            let (input, started) = (input.clone(), started.clone());
            spawn(async move {
                let input = input.try_clone().unwrap();
                let mut child = Command::new("cat").stdin(input).spawn().await.unwrap();
                started.add();
                assert!(child.wait().await.unwrap().success());
            })
        };
        let descriptors = entries("/proc/self/fd");
        let waiting = Vec::from_iter((0..100).map(run));
        until(|| started.get() == 100).await;
        let most = 20 + gosched::runtime::num_cpu();
        until(|| entries("/proc/self/task") <= most).await;
        assert!(stats().peak_threads < 50 + most, "{}", stats());

        drop(keep_open);
        join_all(waiting).await;
        assert!(!has_children());
        // The pipe of the thread that relays signals stays.
        until(|| num_goroutine() == 1 && entries("/proc/self/fd") <= descriptors + 1).await;
    });
}

#[test]
fn a_child_is_reaped_whatever_is_dropped() {
    with_each_watch(|| async {
        let mut child = Command::new("cat")
            .stdin(Stdio::piped())
            .spawn()
            .await
            .unwrap();
        let input = child.stdin.take();
        drop(child);
        assert!(has_children());
        drop(input);
        until(|| !has_children()).await;

        let (ctx, cancel) = Context::background().with_cancel();
        let mut endless = Command::new("sleep");
        drop(endless.arg("999").context(&ctx).spawn().await.unwrap());
        cancel.cancel();
        until(|| !has_children()).await;

        endless.context(&Context::background());
        assert!(time::timeout(10 * MS, endless.status()).await.is_err());
        assert!(time::timeout(10 * MS, endless.output()).await.is_err());
        until(|| !has_children()).await;
    });
}

/// go#23019
#[test]
fn a_context_ends_the_call_although_a_grandchild_holds_the_pipes_and_the_child_is_reaped_first() {
    with_each_watch(|| async {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("pid");
        let (ctx, cancel) = Context::background().with_cancel();
        let mut command = Command::new("sh");
        command.args(["-c", "sleep 999 & echo $! >new && mv new pid; wait"]);
        command.current_dir(&directory).context(&ctx);
        let output = spawn(async move { command.output().await });
        until(|| file.exists()).await;
        cancel.cancel();
        assert!(output.await.unwrap().is_err() && !has_children());
        let grandchild = fs::read_to_string(file).unwrap().trim().parse().unwrap();
        kill_process(Pid::from_raw(grandchild).unwrap(), Signal::KILL).unwrap();
    });
}

#[test]
fn a_child_that_cannot_be_watched_at_all_is_looked_at() {
    isolated(|| {
        filter(&[libc::SYS_pidfd_open, libc::SYS_pipe2], REFUSE, ALLOW);
        on_procs(1, async {
            assert!(
                Command::new("sleep")
                    .arg("0.05")
                    .status()
                    .await
                    .unwrap()
                    .success()
            );
            let (ctx, _) = Context::background().with_timeout(50 * MS);
            let outcome = Command::new("sleep")
                .arg("999")
                .context(&ctx)
                .status()
                .await;
            assert_eq!(outcome.unwrap_err().kind(), TimedOut);
            assert!(!has_children());
        });
    });
}
