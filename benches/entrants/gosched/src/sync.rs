use std::ops::{Deref, DerefMut};

use gosched::context::{Cancel, Context};
use gosched::sync::{Mutex, RwLock, WaitGroup};
use workloads::adapter::{Contexts, Locks, Portable, WaitGroups};

use crate::Gosched;

impl WaitGroups for Gosched {
    type Group = WaitGroup;

    fn go_in(group: &mut WaitGroup, task: impl Future<Output = ()> + Portable) {
        group.go(task);
    }

    async fn wait(group: WaitGroup) {
        group.wait().await;
    }
}

impl Locks for Gosched {
    type Mutex = Mutex<u64>;
    type RwLock = RwLock<[u64; 2]>;

    fn lock(mutex: &Self::Mutex) -> impl Future<Output: DerefMut<Target = u64> + Send> + Send {
        mutex.lock()
    }

    fn read(lock: &Self::RwLock) -> impl Future<Output: Deref<Target = [u64; 2]>> + Send {
        lock.read()
    }

    fn write(
        lock: &Self::RwLock,
    ) -> impl Future<Output: DerefMut<Target = [u64; 2]> + Send> + Send {
        lock.write()
    }
}

impl Contexts for Gosched {
    type Context = (Context, Cancel);

    fn root() -> Self::Context {
        Context::background().with_cancel()
    }

    fn child((parent, _): &Self::Context) -> Self::Context {
        parent.with_cancel()
    }

    fn cancel((_, cancel): &Self::Context) {
        cancel.cancel();
    }

    fn is_cancelled((context, _): &Self::Context) -> bool {
        context.err().is_some()
    }
}
