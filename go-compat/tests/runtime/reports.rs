//! Blocking is shown as well as survived.

use std::thread;

use gosched::runtime::{BlockKind, Blocked, GoroutineId};
use gosched::{blocking, go, spawn, time, yield_now};
use testkit::{child_with, on_procs, on_runtime, wait_until};

use crate::support::*;

/// Holds the only P in `hold` until it has been handed off, and for at least 30 ms.
fn held(hold: fn(&Count, usize)) {
    let (start, ran) = (time::now(), Count::default());
    let done = ran.adder();
    go(async move {
        time::sleep_until(start + 30 * MS).await;
        done.await;
    });
    hold(&ran, 1);
}

fn report_of(inspect_threads: bool, body: fn()) -> Blocked {
    let reports = Log::new();
    let log = reports.clone();
    let builder = procs(1).inspect_threads(inspect_threads);
    on_runtime(
        builder.on_blocked(move |report| log.push(*report)),
        async move {
            let start = time::now();
            let (culprit, line) = (spawn(async move { body() }), line!());
            let id = culprit.id();
            culprit.await.unwrap();
            let find = || (reports.events().into_iter()).find(|report| report.goroutine == id);
            blocking(|| wait_until(|| find().is_some()));
            let report = find().unwrap();
            let site = report.started_at;
            assert_eq!((site.file(), site.line()), (file!(), line));
            assert!(report.duration >= 30 * MS, "{report}");
            assert!(
                report.duration <= time::since(start) + 1000 * MS,
                "{report}"
            );
            report
        },
    )
}

#[cfg(target_os = "linux")]
#[test]
fn on_blocked_names_the_goroutine_its_site_the_time_and_the_kind() {
    let receive = || {
        let (tx, rx) = std::sync::mpsc::channel();
        go(async move {
            time::sleep(30 * MS).await;
            tx.send(()).unwrap();
        });
        rx.recv().unwrap();
    };
    assert_eq!(report_of(true, receive).kind, BlockKind::Asleep);
    let computing = report_of(true, || held(Count::spin_until));
    assert_eq!(computing.kind, BlockKind::Computing);
}

#[test]
fn without_the_oss_help_the_kind_is_unknown() {
    let report = report_of(false, || held(Count::block_until));
    assert_eq!(report.kind, BlockKind::Unknown);
}

#[test]
fn announced_calls_and_polls_under_the_threshold_are_not_reported() {
    let announced: fn() = || blocking(|| held(Count::block_until));
    for (threshold, body) in [(20 * MS, announced), (HOUR, || held(Count::block_until))] {
        let reports = Log::new();
        let log = reports.clone();
        let builder = procs(1).blocked_threshold(threshold);
        let builder = builder.on_blocked(move |report| log.push(report.goroutine));
        let culprit = on_runtime(builder, async move {
            let culprit = spawn(async move {
                body();
                GoroutineId::current().unwrap()
            });
            culprit.await.unwrap()
        });
        assert!(!reports.events().contains(&culprit));
    }
}

#[test]
fn a_callback_that_blocks_or_panics_does_not_stop_the_monitor() {
    let step = Count::default();
    let seen = step.clone();
    let builder = procs(1).on_blocked(move |_| {
        seen.add();
        seen.block_until(3);
        panic!("expected");
    });
    on_runtime(builder, async move {
        while step.get() < 3 {
            held(Count::block_until);
            yield_now().await;
        }
        held(Count::block_until);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn stats_count_hand_offs_by_kind() {
    use gosched::runtime::stats;

    on_procs(1, async {
        held(Count::spin_until);
        wait_until(|| stats().handoffs_computing > 0);
    });
    on_procs(1, async {
        held(Count::block_until);
        wait_until(|| stats().handoffs_asleep > 0);
    });
}

#[test]
fn gosched_blocked_prints_a_line_and_otherwise_the_runtime_is_silent() {
    let run = |value| {
        child_with(&[("GOSCHED_BLOCKED", value)], || {
            on_procs(1, async {
                let culprit = spawn(async { held(|ran, _| ran.block_until(1)) });
                println!("culprit={}.", culprit.id());
                culprit.await.unwrap();
                blocking(|| thread::sleep(MS));
            });
        })
    };
    let reported = run("20");
    let id = reported.stdout.split("culprit=").nth(1).unwrap();
    let id = id.split('.').next().unwrap();
    let line = format!("gosched: goroutine {id}, started at {}:", file!());
    assert!(reported.stderr.contains(&line), "{reported:?}");
    for quiet in ["", "3600000"].map(run) {
        assert!(
            quiet.status.success() && quiet.stderr.is_empty(),
            "{quiet:?}"
        );
    }
}
