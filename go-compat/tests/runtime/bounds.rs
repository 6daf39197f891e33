//! Which types may cross threads. `rejected.md` has the calls that the compiler must refuse.

use std::cell::Cell;
use std::rc::Rc;

use gosched::chan::{Receiver, Sender};
use gosched::sync::{Mutex, MutexGuard, Once, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// Compiles only if the type lacks the trait, since otherwise `_` is ambiguous.
macro_rules! assert_not {
    ($type:ty: $bound:path) => {
        const _: fn() = || {
            trait Ambiguous<Marker> {
                fn check() {}
            }
            impl<T> Ambiguous<()> for T {}
            impl<T: $bound> Ambiguous<u8> for T {}
            <$type as Ambiguous<_>>::check();
        };
    };
}

/// `Sync`, but not `Send`.
type Stays = std::sync::MutexGuard<'static, ()>;

assert_not!(Mutex<Stays>: Send);
assert_not!(Mutex<Stays>: Sync);
assert_not!(MutexGuard<'static, Stays>: Send);
assert_not!(MutexGuard<'static, Cell<u8>>: Sync);
assert_not!(Once<Cell<u8>>: Sync);
assert_not!(Once<Stays>: Sync);
assert_not!(RwLock<Cell<u8>>: Sync);
assert_not!(RwLock<Stays>: Sync);
assert_not!(RwLockReadGuard<'static, Cell<u8>>: Send);
assert_not!(RwLockReadGuard<'static, Cell<u8>>: Sync);
assert_not!(RwLockWriteGuard<'static, Cell<u8>>: Sync);
assert_not!(RwLockWriteGuard<'static, Stays>: Send);
assert_not!(Receiver<Stays>: Send);
assert_not!(Receiver<Stays>: Sync);
assert_not!(Sender<Stays>: Send);
assert_not!(Sender<Stays>: Sync);
assert_not!(gosched::chan::RecvFuture<'static, Stays>: Send);
assert_not!(gosched::chan::SendFuture<'static, Stays>: Send);

// A list points into each of these while it waits.
assert_not!(gosched::chan::RecvFuture<'static, ()>: Unpin);
assert_not!(gosched::chan::SendFuture<'static, ()>: Unpin);
assert_not!(gosched::context::Done<'static>: Unpin);
assert_not!(gosched::sync::Wait<'static>: Unpin);
assert_not!(gosched::time::Tick<'static>: Unpin);

assert_not!(gosched::JoinHandle<Rc<()>>: Send);
assert_not!(gosched::runtime::EnterGuard: Send);
assert_not!(gosched::time::Sleep: Unpin);
assert_not!(gosched_executor::LocalSet: Send);
assert_not!(gosched_executor::LocalSet: Sync);

const _: fn() = || {
    fn shareable<T: Send + Sync>() {}
    shareable::<gosched::AbortHandle>();
    shareable::<gosched::Handle>();
    shareable::<gosched::JoinError>();
    shareable::<gosched::JoinHandle<()>>();
    shareable::<gosched::Runtime>();
    shareable::<gosched::time::Sleep>();
    shareable::<gosched::io::Stdin>();
    shareable::<gosched::net::PipeStream>();
    shareable::<gosched::net::TcpStream>();
};

// Like the future of `AsyncWriteExt::write_all`, which it takes the place of.
const _: fn(&gosched::net::TcpStream) = |stream| {
    fn movable(_: impl Future + Send + Sync + Unpin) {}
    movable(stream.write(b""));
    movable(stream.write_all(b""));
};
