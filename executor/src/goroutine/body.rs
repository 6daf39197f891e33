//! The future that `async-task` polls: the user's, plus aborting, panics and the registry.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::task::{Context, Poll, Waker};

use super::{
    ABORTED, Address, CURRENT, ENDED, Goroutine, Home, JoinError, Kind, LOCAL, NO_REASON, NO_SHARD,
    Phase,
};
use crate::panic::{self, Panic};

/// The last poll drops the future. An `Option` would say so, at a word for every goroutine.
pub(super) struct Body<H, F> {
    future: ManuallyDrop<F>,
    home: PhantomData<fn(H)>,
}

/// A goroutine's result. `async-task` aborts the process if a result that nobody took panics as it
/// is dropped; this contains that panic instead.
#[derive(Debug)]
pub(super) struct Outcome<T>(ManuallyDrop<Result<T, JoinError>>);

impl<T> Outcome<T> {
    pub(super) fn into_result(self) -> Result<T, JoinError> {
        // SAFETY: `self` is never dropped, so the value is taken once.
        unsafe { ManuallyDrop::take(&mut ManuallyDrop::new(self).0) }
    }
}

impl<T> Drop for Outcome<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the value is not used again.
        panic::contain(|| unsafe { ManuallyDrop::drop(&mut self.0) });
    }
}

impl<H: Home, F: Future> Body<H, F> {
    #[inline(always)]
    pub(super) fn new(future: F) -> Self {
        Self {
            future: ManuallyDrop::new(future),
            home: PhantomData,
        }
    }
}

impl<H: Home, F: Future> Future for Body<H, F> {
    type Output = Outcome<F::Output>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        // SAFETY: only `async-task` polls a `Body`, with the goroutine's own waker.
        let this = unsafe { Polling::<H>::begin(cx.waker()) };
        let _current = Current::enter(this.address);
        // SAFETY: the future is never moved. Its memory is not freed before it is dropped, because
        // the registry holds a goroutine that has returned `Pending`.
        let slot = unsafe { &mut self.get_unchecked_mut().future };
        // SAFETY: as above.
        let future = unsafe { Pin::new_unchecked(&mut **slot) };
        let polled = (!this.is_cancelled()).then(|| Panic::catch(|| future.poll(cx)));
        // SAFETY: it is called once, and `async-task` does not poll again after `Ready`.
        let mut drop_future = || unsafe { ManuallyDrop::drop(slot) };
        let result = match polled {
            Some(Ok(Poll::Pending)) if this.park() => return Poll::Pending,
            Some(Ok(Poll::Ready(output))) => match Panic::catch(&mut drop_future) {
                Ok(()) => Ok(output),
                Err(panic) => Err(fail(this.home, this.goroutine, Some(panic), || {
                    drop(output)
                })),
            },
            unfinished => Err(fail(
                this.home,
                this.goroutine,
                unfinished.and_then(Result::err),
                drop_future,
            )),
        };
        this.end();
        Poll::Ready(Outcome(ManuallyDrop::new(result)))
    }
}

/// One poll of one goroutine: the part of a [`Body`] that does not depend on the future's type.
/// What is not inlined takes its fields instead, so that it can stay in registers.
struct Polling<'a, H> {
    address: Address,
    goroutine: &'a Goroutine,
    home: &'a H,
    waker: &'a Waker,
}

impl<'a, H: Home> Polling<'a, H> {
    /// # Safety
    ///
    /// `waker` is the one that `async-task` passed to the `Body` of a goroutine whose home is an `H`.
    #[inline(always)]
    unsafe fn begin(waker: &'a Waker) -> Self {
        // SAFETY: the running `Runnable` keeps the allocation alive, and whoever polls a goroutine
        // holds its home.
        let (address, goroutine, home) = unsafe {
            let address = Address::of_waker(waker);
            let goroutine = address.goroutine();
            (
                address,
                goroutine,
                &*goroutine.home.load(Relaxed).cast::<H>(),
            )
        };
        goroutine.enter(Phase::Running);
        goroutine.wait_reason.store(NO_REASON, Relaxed);
        Self {
            address,
            goroutine,
            home,
            waker,
        }
    }

    #[inline(always)]
    fn is_cancelled(&self) -> bool {
        self.goroutine.flags.load(Relaxed) & ABORTED != 0 || self.home.is_closing()
    }

    /// Returns false if the registry has closed, when nothing would end the goroutine later.
    #[inline(always)]
    fn park(&self) -> bool {
        if self.goroutine.host.has_notes() && self.goroutine.host.end_poll() {
            self.waker.wake_by_ref();
        }
        self.goroutine.enter(Phase::Parked);
        self.goroutine.shard.load(Relaxed) != NO_SHARD
            || Self::register(self.home, self.address, self.waker)
    }

    #[inline(never)]
    fn register(home: &H, address: Address, waker: &Waker) -> bool {
        let shard = home.nearest_shard();
        // SAFETY: the address is the waker's.
        let registered = unsafe { home.registry(shard).insert(shard, address, waker) };
        // A P that is added during shutdown has a registry that nobody closes.
        registered && !home.is_closing()
    }

    #[inline(always)]
    fn end(&self) {
        // A future that it polled may have outlived it.
        if self.goroutine.has_hosted.load(Relaxed) {
            self.goroutine.host.leave();
        }
        let shard = self.goroutine.shard.load(Relaxed);
        if shard != NO_SHARD {
            // SAFETY: `register` inserted it there, and a goroutine ends once.
            unsafe { self.home.registry(shard).remove(self.address) };
        }
        // A store may erase a late `ABORTED`, which no longer means anything.
        let kept = if H::IS_LOCAL { LOCAL } else { 0 };
        self.goroutine.flags.store(ENDED | kept, Release);
        self.home.count_end();
    }
}

/// Drops what is left of a goroutine. The first panic is the one worth reporting.
#[cold]
fn fail(
    home: &impl Home,
    goroutine: &Goroutine,
    mut panic: Option<Panic>,
    drop_the_rest: impl FnOnce(),
) -> JoinError {
    if panic.is_some() {
        panic::contain(drop_the_rest);
    } else {
        panic = Panic::catch(drop_the_rest).err();
    }
    let panic = panic.filter(|panic| !(home.is_closing() && panic.is_shut_down()));
    match (panic, goroutine.kind) {
        (Some(panic), Kind::Detached) => {
            home.unrecovered(goroutine, panic);
            JoinError::new(goroutine.id, None)
        }
        (panic, _) => JoinError::new(goroutine.id, panic),
    }
}

/// Makes a goroutine the current one, until this is dropped.
struct Current {
    outer: Option<Address>,
}

impl Current {
    #[inline(always)]
    fn enter(address: Address) -> Self {
        let outer = CURRENT.replace(Some(address));
        Self { outer }
    }
}

impl Drop for Current {
    #[inline(always)]
    fn drop(&mut self) {
        // `set` would not be inlined.
        CURRENT.replace(self.outer);
    }
}
