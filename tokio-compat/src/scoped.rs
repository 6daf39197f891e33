//! Sets a thread-local for the length of a scope.

use std::cell::Cell;
use std::marker::PhantomData;
use std::thread::LocalKey;

/// Puts the earlier value back when it is dropped.
#[must_use]
pub(crate) struct Scoped<T: Default + 'static> {
    key: &'static LocalKey<Cell<T>>,
    earlier: T,
    _same_thread: PhantomData<*const ()>,
}

/// Does nothing on an exiting thread that has destroyed `key`: runtimes and local sets are
/// themselves kept in thread-locals, and dropped in any order.
#[inline]
pub(crate) fn set<T: Default>(key: &'static LocalKey<Cell<T>>, value: T) -> Scoped<T> {
    let earlier = key.try_with(|cell| cell.replace(value)).unwrap_or_default();
    Scoped {
        key,
        earlier,
        _same_thread: PhantomData,
    }
}

impl<T: Default> Drop for Scoped<T> {
    #[inline]
    fn drop(&mut self) {
        _ = self
            .key
            .try_with(|cell| cell.set(std::mem::take(&mut self.earlier)));
    }
}
