//! How `select!` evaluates what is written in it, and what it refuses.

use std::cell::RefCell;
use std::future;
use std::pin::pin;

use futures::channel::oneshot;
use gosched::chan::{Receiver, chan};
use gosched::select;
use testkit::DropCounter;

use crate::by_hand::{now, selecting, waiting};

#[test]
fn guards_run_first_then_operations_once_in_order() {
    let log = RefCell::new(Vec::new());
    fn logged<T>(log: &RefCell<Vec<&str>>, step: &'static str, value: T) -> T {
        log.borrow_mut().push(step);
        value
    }
    let (tx, rx) = chan(0);
    let mut select = waiting(selecting! {
        _ = logged(&log, "a", Receiver::<u8>::nil()).recv() => {}
        _ = logged(&log, "skipped", &rx).recv(), if logged(&log, "guard 1", false) => {}
        _ = logged(&log, "b", &tx).send(logged(&log, "c", 1)), if logged(&log, "guard 2", true) => {
            logged(&log, "body", ());
        }
    });
    select.still_waits();
    assert_eq!(rx.try_recv(), Ok(1));
    select.finish();
    assert_eq!(*log.borrow(), ["guard 1", "guard 2", "a", "b", "c", "body"]);
}

#[test]
fn temporaries_live_through_the_wait_and_no_longer() {
    let drops = DropCounter::default();
    let (tx, rx) = chan(0);
    let temporary = || (rx.clone(), drops.token());
    let select = waiting(selecting! {
        _ = temporary().0.recv() => drops.count(),
        _ = temporary().0.recv(), if true => drops.count(),
        Some(_) = temporary().0.recv(), if true => drops.count(),
    });
    assert_eq!(drops.count(), 0);
    tx.try_send(1).unwrap();
    assert_eq!(select.finish(), 3);
}

#[test]
fn a_body_may_change_what_a_case_borrowed() {
    let ((in_tx, mut input), (out_tx, out)) = (chan(3), chan(3));
    (1..=3).for_each(|n| in_tx.try_send(n).unwrap());
    drop(in_tx);
    let mut held = None;
    now(async {
        while !input.is_nil() || held.is_some() {
            select! {
                n = input.recv(), if held.is_none() => match n {
                    Some(n) => held = Some(n * 10),
                    None => input = Receiver::nil(),
                },
                sent = out_tx.send_from(&mut held) => sent.unwrap(),
            }
        }
    });
    assert!(std::iter::from_fn(|| out.try_recv().ok()).eq([10, 20, 30]));
}

#[test]
fn a_losing_send_drops_its_value_before_the_body() {
    let drops = DropCounter::default();
    let (tx, _rx) = chan(0);
    let seen = selecting! { _ = tx.send(drops.token()) => 0, default => drops.count() };
    assert_eq!(now(seen), 1);
}

#[test]
fn bodies_break_continue_return_try_and_await() {
    async fn sum(rx: Receiver<&str>) -> Result<u32, std::num::ParseIntError> {
        let mut total = 0;
        'outer: loop {
            loop {
                select! {
                    Some(word) = rx.recv(), if total < 100 => match word {
                        "skip" => continue,
                        "again" => break,
                        "stop" => break 'outer,
                        _ => total += future::ready(word.parse::<u32>()?).await,
                    }
                    default => return Ok(0),
                }
            }
        }
        Ok(total)
    }
    let run = |words: &[&'static str]| {
        let (tx, rx) = chan(9);
        words.iter().for_each(|word| tx.try_send(*word).unwrap());
        now(sum(rx)).ok()
    };
    assert_eq!(run(&["1", "skip", "2", "again", "3", "stop", "4"]), Some(6));
    assert_eq!((run(&["1"]), run(&["x"])), (Some(0), None));
}

#[test]
fn patterns_destructure_and_selects_nest() {
    let (tx, rx) = chan(2);
    [(1, 2), (3, 4)]
        .into_iter()
        .for_each(|pair| tx.try_send(pair).unwrap());
    let nested = selecting! {
        Some((mut a, ref b)) = rx.recv() => {
            a += b;
            select! { Some(pair @ (_, _)) = rx.recv(), if a == 3 => a + pair.1 }
        }
    };
    assert_eq!(now(nested), 7);
}

#[test]
fn a_future_given_by_reference_survives_losing() {
    let (tx, mut rx) = oneshot::channel();
    let mut pinned = pin!(async { future::pending::<u8>().await });
    let mut round =
        || now(selecting! { n = &mut rx => n.ok(), n = &mut pinned => Some(n), default => None });
    assert_eq!(round(), None);
    tx.send(4).unwrap();
    assert_eq!(round(), Some(4));
}

#[test]
fn it_is_send_when_its_cases_are() {
    fn sendable<T: Send>(future: T) -> T {
        future
    }
    let (tx, rx) = chan(1);
    let select = selecting! {
        _ = tx.send(std::cell::Cell::new(1)), if rx.is_empty() => 1,
        Some(_) = rx.recv() => 2,
        () = future::pending() => 3,
    };
    assert_eq!(now(sendable(select)), 1);
}

#[test]
fn hundreds_of_cases_compile_and_each_has_its_own_body() {
    macro_rules! many {
        ($wanted:ident; $($n:literal)*) => { many!(@ $wanted; $($n ($n + 50) ($n + 100) ($n + 150))*) };
        (@ $wanted:ident; $($n:tt)*) => { selecting! { $(() = async {}, if $n == $wanted => $n,)* } };
    }
    for wanted in 1..=200 {
        let select = many!(wanted;
            1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25
            26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50);
        assert_eq!(now(select), wanted);
    }
}

#[test]
fn misuse_gets_a_precise_error() {
    trybuild::TestCases::new().compile_fail("tests/chan/misuse/*.rs");
}
