use gosched::chan::{Receiver, Sender};
use workloads::adapter::{Channel, Maybe, Oneshot, Portable};

use crate::Gosched;

impl<T: Portable> Channel<T> for Gosched {
    const RENDEZVOUS: bool = true;
    type Sender = Sender<T>;
    type Receiver = Receiver<T>;

    fn bounded(capacity: usize) -> (Sender<T>, Receiver<T>) {
        gosched::chan(capacity)
    }

    fn send(tx: &mut Sender<T>, value: T) -> impl Future<Output: Maybe<()>> + Send {
        tx.send(value)
    }

    fn recv(rx: &mut Receiver<T>) -> impl Future<Output: Maybe<T>> + Send {
        rx.recv()
    }
}

workloads::impl_select!(Gosched, gosched);

impl Oneshot for Gosched {
    fn oneshot() -> (
        impl FnOnce(u64) + Portable,
        impl Future<Output: Maybe<u64>> + Portable,
    ) {
        let (tx, rx) = gosched::chan(1);
        (move |value| tx.try_send(value).expect("room"), async move {
            rx.recv().await
        })
    }
}
