//! kanal's channels on tokio. A cancelled receive can lose a value, so it has no `select`.

use tokio_entrant::Tokio;
use workloads::adapter::{Channel, Maybe, Portable};
use workloads::channels;

struct Kanal;

impl<T: Portable> Channel<T> for Kanal {
    const RENDEZVOUS: bool = true;
    type Sender = kanal::AsyncSender<T>;
    type Receiver = kanal::AsyncReceiver<T>;

    fn bounded(capacity: usize) -> (Self::Sender, Self::Receiver) {
        kanal::bounded_async(capacity)
    }

    fn send(tx: &mut Self::Sender, value: T) -> impl Future<Output: Maybe<()>> + Send {
        tx.send(value)
    }

    fn recv(rx: &mut Self::Receiver) -> impl Future<Output: Maybe<T>> + Send {
        rx.recv()
    }
}

fn main() {
    workloads::main::<Tokio>(&[
        channels::one_to_one::<_, Kanal>,
        channels::many_to_one::<_, Kanal>,
        channels::many_to_many::<_, Kanal>,
    ])
}
