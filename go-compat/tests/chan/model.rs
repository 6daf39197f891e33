//! Random operations on two channels, compared step by step with a sequential model.

use std::collections::BTreeMap;
use std::task::Poll;

use gosched::chan::{Receiver, Select, Sender, TryRecvError, TrySendError, chan};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::by_hand::Manual;

#[derive(Clone, Copy, Debug)]
struct Case {
    channel: usize,
    sends: bool,
}

#[derive(Clone, Debug)]
enum Step {
    Try(Case),
    Start(Case),
    Select(Vec<Case>),
    SelectOrDefault(Vec<Case>),
    Poll(usize),
    Drop(usize),
    Close(usize),
}

/// A value is the number of the step that sent it.
type Value = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Sent,
    Refused(Value),
    Received(Value),
    Closed,
}

#[derive(Default)]
struct Channel {
    capacity: usize,
    closed: bool,
    /// Keyed by the order in which the channel accepted them.
    buffer: BTreeMap<usize, Value>,
    accepted: Vec<Value>,
}

struct Wait {
    cases: Vec<Case>,
    value: Value,
    result: Option<(usize, Outcome)>,
}

struct Model {
    channels: [Channel; 2],
    /// In order of arrival.
    waits: Vec<Wait>,
}

impl Model {
    /// The first undecided wait with such a case, and that case.
    fn peer(&self, channel: usize, sends: bool) -> Option<(usize, usize)> {
        let wanted = |case: &Case| case.channel == channel && case.sends == sends;
        let undecided = self
            .waits
            .iter()
            .enumerate()
            .filter(|(_, wait)| wait.result.is_none());
        undecided
            .filter_map(|(at, wait)| Some((at, wait.cases.iter().position(wanted)?)))
            .next()
    }

    fn decide(&mut self, (wait, case): (usize, usize), outcome: Outcome) {
        self.waits[wait].result = Some((case, outcome));
    }

    fn is_drained(&self, channel: usize) -> bool {
        let holds_value = |wait: &Wait| matches!(wait.result, Some((case, Outcome::Received(_))) if wait.cases[case].channel == channel);
        let Channel { closed, buffer, .. } = &self.channels[channel];
        *closed && buffer.is_empty() && !self.waits.iter().any(holds_value)
    }

    fn has_room(&self, channel: usize) -> bool {
        self.channels[channel].buffer.len() < self.channels[channel].capacity
    }

    fn is_ready(&self, Case { channel, sends }: Case) -> bool {
        let state = &self.channels[channel];
        self.peer(channel, !sends).is_some()
            || (sends && (state.closed || self.has_room(channel)))
            || (!sends && (!state.buffer.is_empty() || self.is_drained(channel)))
    }

    /// Puts a value in the buffer, new or given back.
    fn store(&mut self, channel: usize, value: Value) {
        let Channel {
            buffer, accepted, ..
        } = &mut self.channels[channel];
        if !accepted.contains(&value) {
            accepted.push(value);
        }
        buffer.insert(
            accepted.iter().position(|&other| other == value).unwrap(),
            value,
        );
    }

    fn take(&mut self, channel: usize) -> Option<Outcome> {
        let first = self.channels[channel].buffer.pop_first();
        first.map(|(_, value)| Outcome::Received(value))
    }

    fn admit(&mut self, channel: usize, sender: (usize, usize)) {
        self.store(channel, self.waits[sender.0].value);
        self.decide(sender, Outcome::Sent);
    }

    /// Performs a case that is ready.
    fn perform(&mut self, Case { channel, sends }: Case, value: Value) -> Outcome {
        if sends && self.channels[channel].closed {
            return Outcome::Refused(value);
        }
        if sends {
            self.store(channel, value);
            return Outcome::Sent;
        }
        if let (true, Some(sender)) = (
            self.channels[channel].buffer.is_empty(),
            self.peer(channel, true),
        ) {
            self.admit(channel, sender);
        }
        self.take(channel).unwrap_or(Outcome::Closed)
    }

    /// Decides one wait that need wait no longer, if there is one.
    fn release(&mut self, channel: usize) -> Option<()> {
        if let Some(sender) = self.peer(channel, true) {
            if self.channels[channel].closed {
                self.decide(sender, Outcome::Refused(self.waits[sender.0].value));
                return Some(());
            } else if self.has_room(channel) {
                self.admit(channel, sender);
                return Some(());
            }
        }
        let receiver = self.peer(channel, false)?;
        let outcome =
            (self.take(channel)).or(self.is_drained(channel).then_some(Outcome::Closed))?;
        self.decide(receiver, outcome);
        Some(())
    }

    /// Checks what the first poll of `cases` did.
    fn check_choice(&mut self, cases: &[Case], value: Value, chosen: Option<(usize, Outcome)>) {
        match chosen {
            Some((case, outcome)) => {
                assert!(
                    self.is_ready(cases[case]),
                    "chose a case that was not ready"
                );
                assert_eq!(outcome, self.perform(cases[case], value));
            }
            None => assert!(
                !cases.iter().any(|&case| self.is_ready(case)),
                "missed a case"
            ),
        }
    }
}

type Ends = [(Sender<Value>, Receiver<Value>); 2];

fn sent(result: Result<(), gosched::chan::SendError<Value>>) -> Outcome {
    result.map_or_else(|error| Outcome::Refused(error.0), |()| Outcome::Sent)
}

fn received(value: Option<Value>) -> Outcome {
    value.map_or(Outcome::Closed, Outcome::Received)
}

fn select<'a>(ends: &'a Ends, cases: &[Case], value: Value) -> Select<'a, (usize, Outcome)> {
    let mut select = Select::new();
    for (index, case) in cases.iter().enumerate() {
        let (tx, rx) = &ends[case.channel];
        match case.sends {
            true => select.case(tx.send(value), move |result| (index, sent(result))),
            false => select.case(rx.recv(), move |result| (index, received(result))),
        };
    }
    select
}

fn try_now(ends: &Ends, case: Case, value: Value) -> Option<Outcome> {
    let (tx, rx) = &ends[case.channel];
    match case.sends {
        true => match tx.try_send(value) {
            Ok(()) => Some(Outcome::Sent),
            Err(TrySendError::Closed(value)) => Some(Outcome::Refused(value)),
            Err(TrySendError::Full(_)) => None,
        },
        false => match rx.try_recv() {
            Err(TryRecvError::Empty) => None,
            result => Some(received(result.ok())),
        },
    }
}

fn run(capacities: [usize; 2], steps: Vec<Step>) {
    let ends = &capacities.map(chan);
    let mut futures: Vec<Manual<'_, (usize, Outcome)>> = Vec::new();
    let mut model = Model {
        channels: capacities.map(|capacity| Channel {
            capacity,
            ..Channel::default()
        }),
        waits: Vec::new(),
    };
    for (value, step) in steps.into_iter().enumerate() {
        let mut started = None;
        match step {
            Step::Try(case) => {
                let outcome = try_now(ends, case, value);
                model.check_choice(&[case], value, outcome.map(|outcome| (0, outcome)));
            }
            Step::SelectOrDefault(cases) => {
                let chosen = crate::by_hand::now(select(ends, &cases, value).or_default());
                model.check_choice(&cases, value, chosen);
            }
            Step::Start(case) => {
                let (tx, rx) = &ends[case.channel];
                let future = Manual::new(async move {
                    match case.sends {
                        true => (0, sent(tx.send(value).await)),
                        false => (0, received(rx.recv().await)),
                    }
                });
                started = Some((future, vec![case]));
            }
            Step::Select(cases) => {
                started = Some((Manual::new(select(ends, &cases, value).wait()), cases));
            }
            Step::Poll(_) | Step::Drop(_) if futures.is_empty() => {}
            Step::Poll(which) => {
                let which = which % futures.len();
                let expected = model.waits[which].result;
                assert_eq!(
                    futures[which].poll(),
                    expected.map_or(Poll::Pending, Poll::Ready)
                );
                if expected.is_some() {
                    drop((futures.remove(which), model.waits.remove(which)));
                }
            }
            Step::Drop(which) => {
                let which = which % futures.len();
                drop(futures.remove(which));
                let wait = model.waits.remove(which);
                if let Some((case, Outcome::Received(value))) = wait.result {
                    model.store(wait.cases[case].channel, value);
                }
            }
            Step::Close(channel) => {
                ends[channel].0.close();
                model.channels[channel].closed = true;
            }
        }
        if let Some((mut future, cases)) = started {
            if let Poll::Ready(chosen) = future.poll() {
                model.check_choice(&cases, value, Some(chosen));
            } else {
                model.check_choice(&cases, value, None);
                futures.push(future);
                model.waits.push(Wait {
                    cases,
                    value,
                    result: None,
                });
            }
        }
        for (channel, (tx, _)) in ends.iter().enumerate() {
            while model.release(channel).is_some() {}
            assert_eq!(tx.len(), model.channels[channel].buffer.len());
        }
        for (future, wait) in futures.iter().zip(&model.waits) {
            assert_eq!(future.is_woken(), wait.result.is_some());
        }
    }
}

fn step() -> impl Strategy<Value = Step> {
    let case = || (0..2usize, any::<bool>()).prop_map(|(channel, sends)| Case { channel, sends });
    let cases = || prop::collection::vec(case(), 0..4);
    prop_oneof![
        12 => case().prop_map(Step::Try),
        30 => case().prop_map(Step::Start),
        12 => cases().prop_map(Step::Select),
        4 => cases().prop_map(Step::SelectOrDefault),
        10 => (0..64usize).prop_map(Step::Poll),
        12 => (0..64usize).prop_map(Step::Drop),
        1 => (0..2usize).prop_map(Step::Close),
    ]
}

proptest! {
    #![proptest_config(Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn channels_and_selects_follow_the_model(
        capacities in [0..3usize, 0..3usize],
        steps in prop::collection::vec(step(), 1..100),
        seed: u64,
    ) {
        // It seeds the choice among ready cases.
        fastrand::seed(seed);
        run(capacities, steps);
    }
}
