//! Models of the [`Table`], and of a [`Slot`] with a counter standing in for the kernel's buffer.
//! A lost event shows as a deadlock.

use std::future::poll_fn;
use std::io;
use std::net::UdpSocket;
use std::sync::LazyLock;
use std::task::{Poll, ready};

use loom::future::block_on;
use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};
use loom::sync::{Arc, Mutex};
use loom::thread;

use crate::kernel::Watch;
use crate::netpoller::wake_all;
use crate::slot::{End, Slot};
use crate::table::Table;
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

/// Checks `body` on a table whose shard 0 has a vacant slot and whose shard 1 has none.
fn table_model(body: fn(Arc<Table>)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        // This also makes the first segment, in a `OnceLock` that loom cannot see.
        let table = Table::default();
        table.remove(register(&table, 0).unwrap());
        body(Arc::new(table));
    });
}

fn register(table: &Table, number: usize) -> io::Result<usize> {
    static SOCKET: LazyLock<UdpSocket> = LazyLock::new(|| UdpSocket::bind("127.0.0.1:0").unwrap());
    table.insert(number, |key, slot| {
        let watch = Watch::new(&*SOCKET, key, Interest::READABLE);
        slot.lock().occupy(watch);
    })
}

#[test]
fn a_shutdown_refuses_or_ends_every_racing_registration() {
    table_model(|table| {
        let openers = [0, 1].map(|number| {
            let table = table.clone();
            thread::spawn(move || register(&table, number))
        });
        table.shut_down();
        for slot in table.slots() {
            slot.lock().end(End::ShutDown, &mut Vec::new());
        }
        for opener in openers {
            if let Ok(key) = opener.join().unwrap() {
                assert!(table.slot(key).has_ended(End::ShutDown));
            }
        }
        assert!(register(&table, 0).is_err() && register(&table, 1).is_err());
    });
}

#[test]
fn a_descriptor_that_comes_and_goes_does_not_hide_another() {
    table_model(|table| {
        let other = table.clone();
        let passer = thread::spawn(move || other.remove(register(&other, 0).unwrap()));
        let key = register(&table, 0).unwrap();
        assert!(!table.is_empty());
        passer.join().unwrap();
        assert!(!table.is_empty() && table.slot(key).lock().watch(key).is_some());
        table.remove(key);
        assert!(table.is_empty());
    });
}
