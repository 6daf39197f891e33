//! What passes from a caller's thread to ours, and from ours to a child process.
#![allow(unsafe_code)]

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode};

use gosched::runtime::stats;
use gosched::{block_on, spawn, time};
use rustix::process::{
    Resource, Rlimit, Signal, getpriority_process, getrlimit, set_parent_process_death_signal,
    setpriority_process, setrlimit,
};
use rustix::thread::{CpuSet, gettid, sched_getaffinity, sched_getcpu, sched_setaffinity};
use testkit::{deadline, isolated, on_procs, wait_until};

use crate::support::*;

/// This thread's nice value, and how many CPUs it may use.
fn settings() -> (i32, u32) {
    let nice = getpriority_process(Some(gettid())).unwrap();
    (nice, sched_getaffinity(None).unwrap().count())
}

fn demote_this_thread() {
    let mut one = CpuSet::new();
    one.set(sched_getcpu());
    sched_setaffinity(None, &one).unwrap();
    setpriority_process(Some(gettid()), 19).unwrap();
}

/// Calls `visit` on `count` threads of the current runtime, which it has to start.
fn on_threads<T: Send + 'static>(count: usize, visit: fn() -> T) -> impl Future<Output = Vec<T>> {
    let arrived = Count::default();
    let meet = move |_| {
        let arrived = arrived.clone();
        spawn(async move {
            arrived.add();
            gosched::blocking(|| arrived.block_until(count));
            visit()
        })
    };
    join_all(Vec::from_iter((0..count).map(meet)))
}

#[test]
fn a_worker_takes_nothing_from_the_thread_that_needed_it() {
    for monitor in [true, false] {
        deadline(move || {
            let runtime = procs(4).monitor(monitor).build().unwrap();
            let seen = on_foreign_thread(|| {
                demote_this_thread();
                // One at a time, so that this thread is the one that finds no M for each.
                let (arrived, seen) = (Count::default(), Log::new());
                for count in 1..=4 {
                    let (own, seen) = (arrived.clone(), seen.clone());
                    runtime.go(async move {
                        seen.push(settings());
                        own.add();
                        own.block_until(4);
                    });
                    arrived.block_until(count);
                }
                seen.events()
            });
            assert_eq!(seen, [settings(); 4]);
        });
    }
}

#[test]
fn a_worker_takes_nothing_from_another_that_a_hook_or_a_goroutine_has_changed() {
    for monitor in [true, false] {
        deadline(move || {
            let at_start = Log::new();
            let log = at_start.clone();
            let builder = procs(4).monitor(monitor).on_thread_start(move || {
                log.push(settings());
                demote_this_thread();
            });
            let runtime = builder.build().unwrap();
            block_on(runtime.spawn(async { on_threads(8, || {}).await })).unwrap();
            let seen = at_start.events();
            assert!(
                seen.len() >= 8 && seen.iter().all(|&it| it == settings()),
                "{seen:?}"
            );
        });
    }
}

#[test]
fn a_child_has_the_settings_that_it_would_have_had_without_gosched() {
    fn of_a_child() -> String {
        let script = "cat /proc/$$/timerslack_ns; grep -E 'slice|policy|prio' /proc/$$/sched; \
                      grep -E 'Cpus_allowed:|SigBlk' /proc/self/status";
        testkit::run(Command::new("sh").args(["-c", script])).stdout
    }
    let before = of_a_child();
    assert!(before.contains("SigBlk"), "{before}");
    on_procs(2, async move {
        time::sleep(MS).await;
        let after_computing = || (compute_for(20 * MS), of_a_child()).1;
        assert_eq!(on_threads(4, after_computing).await, vec![before; 4]);
    });
}

/// A child that the kernel kills when the calling thread ends. It ends when its input does.
fn tied_child() -> Child {
    let mut command = Command::new("cat");
    let tie = || Ok(set_parent_process_death_signal(Some(Signal::KILL))?);
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(tie) };
    command.stdin(std::process::Stdio::piped()).spawn().unwrap()
}

fn threads_in_process() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

#[test]
fn a_child_that_dies_with_its_parent_outlives_spare_threads_and_the_runtime() {
    isolated(|| {
        let (before, runtime) = (threads_in_process(), procs(1).build().unwrap());
        let children = runtime.block_on(async {
            let children = on_threads(6, tied_child).await;
            // Those that have no child retire, and so the others have had their chance.
            on_threads(12, || {}).await;
            while stats().threads > 6 {
                time::sleep(50 * MS).await;
            }
            children
        });
        assert_eq!(runtime.shutdown(testkit::DEADLINE), 0);
        for mut child in children {
            assert!(child.wait().unwrap().success());
        }
        wait_until(|| threads_in_process() == before);
    });
}

#[test]
fn a_child_that_has_ended_keeps_no_thread_and_is_left_for_its_owner_to_reap() {
    on_procs(1, async {
        let children = on_threads(6, || Command::new("true").spawn().unwrap()).await;
        while stats().threads > 2 {
            time::sleep(50 * MS).await;
        }
        for mut child in children {
            assert!(child.wait().unwrap().success());
        }
    });
}

fn set_open_file_limit(current: u64) {
    let (current, usual) = (Some(current), getrlimit(Resource::Nofile));
    setrlimit(Resource::Nofile, Rlimit { current, ..usual }).unwrap();
}

#[test]
fn main_raises_the_limit_on_open_files_for_itself_alone() {
    #[gosched::main]
    async fn main() {
        let _files = [(); 300].map(|()| fs::File::open("/dev/null").unwrap());
        let mut command = gosched::process::Command::new("sh");
        command.args(["-c", "ulimit -n"]);
        for _ in 0..2 {
            assert_eq!(command.output().await.unwrap().stdout, b"100\n");
        }
        // A limit that the program sets is meant for its children too.
        set_open_file_limit(400);
        assert_eq!(command.output().await.unwrap().stdout, b"400\n");
    }
    isolated(|| {
        set_open_file_limit(100);
        on_procs(1, async {});
        assert_eq!(getrlimit(Resource::Nofile).current, Some(100));
        assert_eq!(main(), ExitCode::SUCCESS);
    });
}
