use std::sync::Arc;
use std::time::Duration;

use gosched::sync::WaitGroup;
use gosched::time::{self, Ticker, Timer};
use gosched::{chan, select, spawn, yield_now};
use testkit::{DropCounter, on_each_runtime};

use crate::support::{HOUR, Log, Manual, ms, panic_message, settle, simulated, waiting};

async fn stays_silent(event: impl Future) -> bool {
    time::timeout(HOUR, event).await.is_err()
}

#[test]
fn since_and_until_follow_the_virtual_clock_and_stop_at_zero() {
    simulated(async || {
        let start = time::now();
        time::sleep(HOUR).await;
        assert_eq!((time::since(start), time::until(start)), (HOUR, ms(0)));
        let later = start + HOUR * 3;
        assert_eq!((time::since(later), time::until(later)), (ms(0), HOUR * 2));
    });
}

#[test]
fn a_timer_fires_once_and_yields_the_time_it_was_due() {
    simulated(async || {
        let (start, prompt, late) = (time::now(), Timer::new(ms(10)), Timer::new(ms(20)));
        assert_eq!(prompt.wait().await, start + ms(10));
        assert_eq!(time::since(start), ms(10));
        assert!(stays_silent(prompt.wait()).await);
        assert_eq!(late.wait().await, start + ms(20));
    });
}

#[test]
fn a_timer_on_the_real_clock_is_never_early() {
    on_each_runtime(|| async {
        for delay in [0, 50, 2000].map(Duration::from_micros) {
            let start = std::time::Instant::now();
            let due = Timer::new(delay).wait().await;
            assert!(due >= start + delay && start.elapsed() >= delay);
        }
    });
}

#[test]
fn stop_and_reset_say_whether_a_value_was_still_to_come() {
    simulated(async || {
        let timer = Timer::new(ms(10));
        assert!(timer.stop() && !timer.stop());
        assert!(!timer.reset(ms(10)) && timer.reset(ms(10)));
        timer.wait().await;
        assert!(!timer.stop() && !timer.reset(ms(10)));
        time::sleep(ms(20)).await;
        assert!(timer.stop(), "due, but not received");
    });
}

#[test]
fn nothing_stale_arrives_after_stop_or_reset() {
    simulated(async || {
        let timer = Timer::new(ms(1));
        let mut waiter = waiting(timer.wait());
        time::sleep(ms(2)).await;
        assert!(waiter.is_woken() && timer.reset(ms(5)) && waiter.poll().is_pending());
        time::sleep(ms(6)).await;
        assert!(waiter.is_woken() && timer.stop() && waiter.poll().is_pending());
        assert!(stays_silent(timer.wait()).await);
    });
}

#[test]
fn a_reset_reaches_a_goroutine_that_is_already_waiting() {
    simulated(async || {
        for (before, after) in [(HOUR, ms(5)), (ms(5), HOUR), (Duration::MAX, ms(0))] {
            let timer = Arc::new(Timer::new(before));
            let shared = timer.clone();
            let waiter = spawn(async move { (shared.wait().await, time::now()) });
            settle().await;
            let due = time::now() + after;
            timer.reset(after);
            assert_eq!(waiter.await.unwrap(), (due, due));
        }
    });
}

#[test]
fn of_several_waiters_one_gets_each_value() {
    simulated(async || {
        let timer = Timer::new(ms(1));
        let [dropped, winner, mut loser] = [(); 3].map(|()| waiting(timer.wait()));
        time::sleep(ms(2)).await;
        drop(dropped);
        winner.finish();
        assert!(loser.poll().is_pending());
        timer.reset(ms(0));
        loser.finish();
    });
}

#[test]
fn a_huge_duration_means_never() {
    simulated(async || {
        assert!(stays_silent(Timer::new(Duration::MAX).wait()).await);
        assert!(stays_silent(Ticker::new(Duration::MAX).tick()).await);
        assert!(Timer::new(Duration::MAX).stop());
        let callback = time::after_func(Duration::MAX, || unreachable!());
        time::sleep(HOUR).await;
        assert!(callback.stop());
    });
}

/// go#69312
#[test]
fn either_a_stop_or_reset_wins_the_race_with_expiry_or_the_value_arrives() {
    on_each_runtime(|| async {
        for round in 0..400 {
            let timer = Arc::new(Timer::new(Duration::from_micros(round / 2 % 40)));
            let (shared, (stopped_tx, stopped_rx)) = (timer.clone(), chan::<()>(0));
            let waiter = spawn(async move {
                select! {
                    _ = shared.wait() => true,
                    _ = stopped_rx.recv() => false,
                }
            });
            yield_now().await;
            let stopped = match round % 2 {
                0 => timer.stop(),
                _ => timer.reset(HOUR),
            };
            stopped_tx.close();
            assert_ne!(stopped, waiter.await.unwrap());
            assert!(
                Manual::new(timer.wait()).poll().is_pending(),
                "a stale value"
            );
        }
    });
}

#[test]
fn a_timer_that_loses_a_select_keeps_its_value() {
    simulated(async || {
        let mut wins = [0; 2];
        for _ in 0..1000 {
            let timers = [Timer::new(ms(0)), Timer::new(ms(0))];
            let winner = select! {
                _ = timers[0].wait() => 0,
                _ = timers[1].wait() => 1,
                default => panic!("both are due"),
            };
            assert!(!timers[winner].stop() && timers[1 - winner].stop());
            wins[winner] += 1;
        }
        assert!(wins.iter().all(|&count| count > 350), "{wins:?}");
    });
}

#[test]
fn a_ticker_drops_missed_ticks_and_keeps_its_phase() {
    simulated(async || {
        let (start, ticker) = (time::now(), Ticker::new(ms(10)));
        assert_eq!(ticker.tick().await, start + ms(10));
        time::sleep(ms(45)).await;
        assert_eq!(ticker.tick().await, start + ms(20));
        assert_eq!(time::since(start), ms(55));
        assert_eq!(ticker.tick().await, start + ms(60));
        assert_eq!(time::since(start), ms(60));
    });
}

#[test]
fn a_fast_ticker_survives_a_very_long_pause() {
    simulated(async || {
        let ticker = Ticker::new(Duration::from_nanos(1));
        time::sleep(HOUR * 1000).await;
        ticker.tick().await;
        let next = time::now() + Duration::from_nanos(1);
        assert_eq!(ticker.tick().await, next);
    });
}

#[test]
fn a_ticker_stops_and_restarts_with_nothing_stale() {
    simulated(async || {
        let ticker = Ticker::new(ms(10));
        time::sleep(ms(15)).await;
        ticker.stop();
        assert!(stays_silent(ticker.tick()).await);
        let start = time::now();
        ticker.reset(ms(3));
        let ticks = [ticker.tick().await, ticker.tick().await];
        assert_eq!(ticks, [start + ms(3), start + ms(6)]);
    });
}

#[test]
fn a_ticker_refuses_a_period_of_zero() {
    assert!(panic_message(|| Ticker::new(ms(0))).contains("period"));
    assert!(panic_message(|| Ticker::new(HOUR).reset(ms(0))).contains("period"));
}

#[test]
fn goroutines_share_a_ticker_while_it_is_reset_and_no_tick_comes_twice() {
    on_each_runtime(|| async {
        let period = Duration::from_micros(20);
        let (ticker, wg, log) = (
            Arc::new(Ticker::new(period)),
            WaitGroup::new(),
            Log::default(),
        );
        for _ in 0..4 {
            let (ticker, log) = (ticker.clone(), Log::clone(&log));
            wg.go(async move {
                for turn in 0..30 {
                    log.push(Some(ticker.tick().await));
                    if turn % 10 == 0 {
                        ticker.stop();
                        ticker.reset(period);
                    }
                }
            });
        }
        wg.wait().await;
        let distinct: std::collections::HashSet<_> = log.take().into_iter().collect();
        assert_eq!(distinct.len(), 120);
    });
}

#[test]
fn after_funcs_run_in_order_of_time_though_their_handles_are_dropped() {
    simulated(async || {
        let (start, log) = (time::now(), Log::default());
        for delay in [5, 3, 0, 8, 1] {
            let log = log.clone();
            time::after_func(ms(delay), move || log.push(time::since(start)));
        }
        assert_eq!(log.take(), []);
        time::sleep(HOUR).await;
        assert_eq!(log.take(), [0, 1, 3, 5, 8].map(ms));
    });
}

#[test]
fn an_after_func_is_moved_stopped_and_run_again() {
    simulated(async || {
        let (start, log) = (time::now(), Log::default());
        let shared = log.clone();
        let callback = time::after_func(ms(10), move || shared.push(time::since(start)));
        assert!(callback.reset(ms(20)));
        time::sleep(ms(30)).await;
        assert!(!callback.stop() && !callback.reset(ms(5)));
        time::sleep(ms(30)).await;
        assert!(!callback.reset(ms(5)) && callback.stop() && !callback.stop());
        time::sleep(HOUR).await;
        assert_eq!(log.take(), [20, 35].map(ms));
    });
}

#[test]
fn a_stopped_after_func_is_freed_before_it_was_due() {
    simulated(async || {
        let drops = DropCounter::default();
        let token = drops.token();
        time::after_func(HOUR, move || unreachable!("{token:?}")).stop();
        settle().await;
        assert_eq!(drops.count(), 1);
    });
}

#[test]
fn an_after_func_that_can_no_longer_run_is_freed() {
    let drops = DropCounter::default();
    let counted = drops.clone();
    simulated(async move || {
        for delay in [Duration::MAX, HOUR] {
            let token = counted.token();
            time::after_func(delay, move || unreachable!("{token:?}"));
        }
        settle().await;
        assert_eq!(counted.count(), 1);
    });
    assert_eq!(drops.count(), 2);
}

#[test]
fn either_stop_wins_the_race_with_an_after_func_or_it_runs() {
    on_each_runtime(|| async {
        for round in 0..200 {
            let (tx, rx) = chan(1);
            let callback = time::after_func(Duration::from_micros(round % 40), move || {
                tx.try_send(()).unwrap();
            });
            yield_now().await;
            let stopped = callback.stop();
            drop(callback);
            assert_ne!(stopped, rx.recv().await.is_some());
        }
    });
}

#[test]
fn goroutines_that_keep_waking_each_other_do_not_starve_an_after_func() {
    on_each_runtime(|| async {
        let (tx, rx) = chan(1);
        let closer = tx.clone();
        gosched::go(async move { while tx.send(()).await.is_ok() {} });
        assert!(rx.recv().await.is_some());
        time::after_func(ms(1), move || closer.close());
        while rx.recv().await.is_some() {}
    });
}

#[test]
fn an_after_func_that_is_reset_to_zero_runs_once_for_each_reset() {
    on_each_runtime(|| async {
        let (tx, rx) = chan(1);
        let callback = time::after_func(HOUR, move || tx.try_send(()).unwrap());
        for _ in 0..100 {
            assert!(callback.reset(ms(0)));
            assert!(rx.recv().await.is_some());
            assert!(!callback.reset(HOUR));
        }
        assert!(callback.stop());
        drop(callback);
        assert!(rx.recv().await.is_none());
    });
}

#[test]
fn goroutines_that_select_on_a_timer_and_reset_it_never_lose_it() {
    on_each_runtime(|| async {
        let (timer, wg) = (Arc::new(Timer::new(ms(0))), WaitGroup::new());
        for _ in 0..4 {
            let timer = timer.clone();
            wg.go(async move {
                for _ in 0..50 {
                    select! {
                        _ = timer.wait() => {}
                        _ = time::sleep(HOUR) => unreachable!(),
                    }
                    assert!(!timer.reset(Duration::from_nanos(1)), "two got one value");
                }
            });
        }
        wg.wait().await;
    });
}
