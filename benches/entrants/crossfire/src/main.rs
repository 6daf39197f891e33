//! crossfire's channels on tokio, in the flavour made for each shape. It has no rendezvous.

use crossfire::{AsyncRx, AsyncTx, MAsyncRx, MAsyncTx, mpmc, mpsc, spsc};
use tokio_entrant::Tokio;
use workloads::adapter::{Channel, Maybe, Portable};
use workloads::channels;

macro_rules! flavour {
    ($name:ident, $module:ident, $sender:ident, $receiver:ident) => {
        struct $name;

        impl<T: Portable + Unpin> Channel<T> for $name {
            type Sender = $sender<$module::Array<T>>;
            type Receiver = $receiver<$module::Array<T>>;

            fn bounded(capacity: usize) -> (Self::Sender, Self::Receiver) {
                $module::bounded_async(capacity)
            }

            fn send(tx: &mut Self::Sender, value: T) -> impl Future<Output: Maybe<()>> + Send {
                tx.send(value)
            }

            fn recv(rx: &mut Self::Receiver) -> impl Future<Output: Maybe<T>> + Send {
                rx.recv()
            }
        }
    };
}

flavour!(Spsc, spsc, AsyncTx, AsyncRx);
flavour!(Mpsc, mpsc, MAsyncTx, AsyncRx);
flavour!(Mpmc, mpmc, MAsyncTx, MAsyncRx);
workloads::impl_select!(Spsc, tokio);

fn main() {
    crossfire::detect_backoff_cfg();
    workloads::main::<Tokio>(&[
        channels::one_to_one::<_, Spsc>,
        channels::many_to_one::<_, Mpsc>,
        channels::many_to_many::<_, Mpmc>,
        channels::select::<_, Spsc>,
    ])
}
