//! Models of a [`Slot`], with a counter standing in for the kernel's buffer.
//! A lost event shows as a deadlock.

use std::future::poll_fn;
use std::io;
use std::task::{Poll, ready};

use loom::future::block_on;
use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};
use loom::sync::{Arc, Mutex};
use loom::thread;

use crate::netpoller::wake_all;
use crate::slot::{End, Slot};
use crate::{Interest, Ready};

#[derive(Default)]
struct Socket {
    slot: Slot,
    unread: Mutex<usize>,
}

impl Socket {
    fn arrive(&self) {
        *self.unread.lock().unwrap() += 1;
        let mut woken = Vec::new();
        self.slot.lock().deliver(Ready::READABLE, &mut woken);
        wake_all(&mut woken);
    }

    fn read(&self, with_ticket: bool) -> io::Result<()> {
        let mut ticket = None;
        block_on(poll_fn(|cx| {
            loop {
                let ticket = with_ticket.then_some(&mut ticket);
                let seen = ready!(self.slot.poll(cx.waker(), Interest::READABLE, ticket))?;
                let mut unread = self.unread.lock().unwrap();
                if *unread > 0 {
                    *unread -= 1;
                    return Poll::Ready(Ok(()));
                }
                drop(unread);
                self.slot.clear(seen, Ready::empty());
            }
        }))
    }
}

fn model(body: fn(Arc<Socket>)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || body(Arc::default()));
}

fn spawn(socket: &Arc<Socket>, body: impl FnOnce(&Socket) + 'static) -> thread::JoinHandle<()> {
    let socket = socket.clone();
    thread::spawn(move || body(&socket))
}

#[test]
fn an_event_survives_a_racing_clear_or_wait() {
    model(|socket| {
        let poller = spawn(&socket, |socket| (0..2).for_each(|_| socket.arrive()));
        socket.read(true).unwrap();
        socket.read(false).unwrap();
        poller.join().unwrap();
    });
}

#[test]
fn two_readers_are_both_served() {
    model(|socket| {
        let readers = [true, false]
            .map(|with_ticket| spawn(&socket, move |socket| socket.read(with_ticket).unwrap()));
        (0..2).for_each(|_| socket.arrive());
        readers.into_iter().for_each(|r| r.join().unwrap());
    });
}

#[test]
fn closing_ends_a_racing_wait() {
    model(|socket| {
        let reader = spawn(&socket, |socket| assert!(socket.read(true).is_err()));
        let mut woken = Vec::new();
        socket.slot.lock().end(End::Closed, &mut woken);
        wake_all(&mut woken);
        reader.join().unwrap();
    });
}

#[test]
fn a_waiter_that_looks_after_pending_sees_what_an_interrupt_announced() {
    model(|socket| {
        let expired = Arc::new(AtomicBool::new(false));
        let flag = expired.clone();
        let timer = spawn(&socket, move |socket| {
            flag.store(true, Relaxed);
            let mut woken = Vec::new();
            socket.slot.lock().interrupt(Ready::READABLE, &mut woken);
            wake_all(&mut woken);
        });
        block_on(poll_fn(|cx| {
            let readiness = socket.slot.poll(cx.waker(), Interest::READABLE, None);
            assert!(readiness.is_pending());
            match expired.load(Relaxed) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        }));
        timer.join().unwrap();
    });
}
