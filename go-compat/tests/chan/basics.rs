//! Sending and receiving.

use std::fmt::Debug;
use std::thread;

use futures::StreamExt;
use gosched::chan::{self, Receiver, SendError, Sender, TryRecvError, TrySendError, chan};
use testkit::deadline;

use crate::by_hand::{now, waiting};

const CAPACITIES: [usize; 5] = [0, 1, 2, 7, 100];

#[test]
fn a_receive_waits_while_the_channel_is_empty() {
    for capacity in CAPACITIES {
        let (tx, rx) = chan(capacity);
        assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
        let mut receive = waiting(rx.recv());
        receive.still_waits();
        assert_eq!(now(tx.send(5)), Ok(()));
        assert_eq!(receive.finish(), Some(5));
    }
}

#[test]
fn a_send_waits_while_the_channel_is_full_and_order_is_kept() {
    for capacity in CAPACITIES {
        let (tx, rx) = chan(capacity);
        (0..capacity).for_each(|n| now(tx.send(n)).unwrap());
        assert_eq!(tx.try_send(9), Err(TrySendError::Full(9)));
        let mut send = waiting(tx.send(capacity));
        send.still_waits();
        assert_eq!(now(rx.recv()), Some(0));
        assert_eq!(send.finish(), Ok(()));
        (1..=capacity).for_each(|n| assert_eq!(rx.try_recv(), Ok(n)));
    }
}

#[test]
fn waiting_receivers_are_served_first_come() {
    for capacity in CAPACITIES {
        let (tx, rx) = chan(capacity);
        let mut receives: Vec<_> = (0..5).map(|_| waiting(rx.recv())).collect();
        receives[0].still_waits();
        (0..5).for_each(|n| tx.try_send(n).unwrap());
        assert_eq!(rx.try_recv(), Err(TryRecvError::Empty), "no barging");
        for (n, receive) in receives.into_iter().enumerate().rev() {
            assert_eq!(receive.finish(), Some(n));
        }
    }
}

#[test]
fn waiting_senders_are_served_first_come() {
    let (tx, rx) = chan(1);
    tx.try_send(0).unwrap();
    let sends: Vec<_> = (1..5).map(|n| waiting(tx.send(n))).collect();
    for (n, send) in sends.into_iter().enumerate() {
        assert_eq!(rx.try_recv(), Ok(n));
        assert_eq!(tx.try_send(9), Err(TrySendError::Full(9)), "no barging");
        assert_eq!(send.finish(), Ok(()));
    }
}

#[test]
fn len_and_capacity_describe_the_buffer() {
    for capacity in CAPACITIES {
        let (tx, rx) = chan(capacity);
        assert!(tx.is_empty());
        (0..capacity).for_each(|n| tx.try_send(n).unwrap());
        let _uncounted = waiting(tx.send(0));
        assert_eq!((tx.len(), tx.capacity()), (capacity, capacity));
        assert_eq!((rx.len(), rx.capacity()), (capacity, capacity));
    }
}

#[test]
fn an_unbounded_channel_never_waits_to_send() {
    let (tx, rx) = chan::unbounded();
    (0..20_000).for_each(|n| tx.try_send(n).unwrap());
    assert_eq!((tx.len(), tx.capacity()), (20_000, usize::MAX));
    (0..20_000).for_each(|n| assert_eq!(rx.try_recv(), Ok(n)));
}

#[test]
fn a_nil_channel_is_never_ready() {
    let (tx, rx) = (Sender::nil(), Receiver::<u8>::default());
    tx.close();
    waiting(tx.send(1)).still_waits();
    waiting(rx.recv()).still_waits();
    waiting(rx.clone().next()).still_waits();
    assert_eq!(tx.try_send(1), Err(TrySendError::Full(1)));
    assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
    assert_eq!((rx.len(), rx.capacity()), (0, 0));
    assert!(rx.is_nil() && !tx.is_closed());
}

#[test]
fn ends_are_equal_when_they_share_a_channel() {
    let ((a, a_rx), (b, b_rx)) = (chan::<()>(0), chan::<()>(0));
    assert!(a == a.clone() && a != b && a != Sender::nil());
    assert!(a_rx == a_rx.clone() && a_rx != b_rx);
}

#[test]
fn values_of_any_size_take_every_path() {
    fn check<T: Clone + Debug + PartialEq>(value: T) {
        let (tx, rx) = chan(1);
        let receive = waiting(rx.recv());
        now(tx.send(value.clone())).unwrap();
        now(tx.send(value.clone())).unwrap();
        let send = waiting(tx.send(value.clone()));
        assert_eq!(receive.finish().as_ref(), Some(&value));
        assert_eq!(now(rx.recv()).as_ref(), Some(&value));
        send.finish().unwrap();
        assert_eq!(rx.try_recv(), Ok(value));
    }
    #[derive(Clone, Debug, PartialEq)]
    #[repr(align(256))]
    struct Aligned(u8);

    check(());
    check([0u64; 0]);
    check(Aligned(3));
    check(String::from("on the heap"));
    check(std::array::from_fn::<_, 4096, _>(|n| n));
}

#[test]
fn channels_carry_channels_and_trait_objects() {
    let (tx, rx) = chan::<(Box<dyn Fn() -> u8>, Sender<u8>)>(1);
    let (reply_tx, reply) = chan(1);
    tx.try_send((Box::new(|| 4), reply_tx)).unwrap();
    let (job, reply_tx) = rx.try_recv().unwrap();
    reply_tx.try_send(job()).unwrap();
    assert_eq!(reply.try_recv(), Ok(4));
}

#[test]
fn send_from_takes_the_value_only_if_it_is_sent() {
    let (tx, rx) = chan(0);
    let mut slot = Some(1);
    drop(tx.send_from(&mut slot));
    drop(waiting(tx.send_from(&mut slot)));
    let send = waiting(tx.send_from(&mut slot));
    assert_eq!(rx.try_recv(), Ok(1));
    assert_eq!((send.finish(), slot), (Ok(()), None));

    slot = Some(2);
    let send = waiting(tx.send_from(&mut slot));
    tx.close();
    assert_eq!((send.finish(), slot), (Err(SendError(())), Some(2)));
    waiting(tx.send_from(&mut None)).still_waits();
}

#[test]
fn a_receiver_is_a_stream() {
    for capacity in CAPACITIES {
        let (tx, rx) = chan(capacity);
        let mut all = waiting(rx.collect::<Vec<_>>());
        for n in 0..3 {
            let mut send = crate::by_hand::Manual::new(tx.send(n));
            let sent = send.poll().is_ready();
            assert!(all.is_woken() && all.poll().is_pending());
            assert!(sent || send.finish().is_ok());
        }
        drop(tx);
        assert_eq!(all.finish(), [0, 1, 2]);
    }
}

#[test]
fn plain_threads_use_the_blocking_forms() {
    deadline(|| {
        for capacity in CAPACITIES {
            let (tx, rx) = chan(capacity);
            let sender = thread::spawn(move || (0..300).for_each(|n| tx.send_blocking(n).unwrap()));
            assert!(std::iter::from_fn(|| rx.recv_blocking()).eq(0..300));
            sender.join().unwrap();
        }
    });
}

#[test]
fn ends_and_futures_are_send_when_the_value_is() {
    fn shared<T: Send + Sync + Unpin + std::panic::UnwindSafe>(_: &T) {}
    fn sendable<T: Send>(_: T) {}
    let (tx, rx) = chan::<std::cell::Cell<u8>>(0);
    shared(&tx);
    shared(&rx);
    sendable((tx.send(1.into()), tx.send_from(&mut None), rx.recv()));
}
