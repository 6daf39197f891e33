//! Windows reports no readiness for a console or a pipe, so a thread makes each read. What it gets
//! belongs to the process, and goes to whoever reads next.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};
use std::{mem, thread};

use event_listener::{Event, EventListener};
use gosched_executor::budget;

/// The most that one read takes.
const CHUNK: usize = 64 << 10;

static INPUT: Mutex<Input> = Mutex::new(Input::Idle);
static ARRIVAL: Event = Event::new();

enum Input {
    Idle,
    Reading,
    Arrived(io::Result<VecDeque<u8>>),
}

fn input() -> MutexGuard<'static, Input> {
    INPUT.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug, Default)]
pub(super) struct Reader {
    arrival: Option<EventListener>,
}

impl Reader {
    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        ready!(budget::spend(cx));
        loop {
            // Listening first, so that an arrival after the look is not missed.
            let arrival = self.arrival.insert(ARRIVAL.listen());
            if let Poll::Ready(outcome) = take(buffer) {
                self.arrival = None;
                return Poll::Ready(outcome);
            }
            ready!(Pin::new(arrival).poll(cx));
        }
    }
}

/// Takes what has arrived, or else sees to it that a read is under way.
fn take(buffer: &mut [u8]) -> Poll<io::Result<usize>> {
    let mut input = input();
    match mem::replace(&mut *input, Input::Idle) {
        Input::Arrived(outcome) => {
            let mut bytes = outcome?;
            let count = bytes.read(buffer);
            if !bytes.is_empty() {
                *input = Input::Arrived(Ok(bytes));
            }
            return Poll::Ready(count);
        }
        // Not one of the runtime's threads, which a shutdown would wait for.
        Input::Idle => {
            let reader = thread::Builder::new().name("gosched-stdin".to_owned());
            reader.spawn(read_once)?;
        }
        Input::Reading => {}
    }
    *input = Input::Reading;
    Poll::Pending
}

fn read_once() {
    let mut bytes = vec![0; CHUNK];
    let outcome = io::stdin().read(&mut bytes).map(|count| {
        bytes.truncate(count);
        bytes.into()
    });
    *input() = Input::Arrived(outcome);
    ARRIVAL.notify(usize::MAX);
}
