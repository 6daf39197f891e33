//! A select whose cases are known only at run time.
#![allow(unsafe_code)]

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use futures::FutureExt;
use pin_project_lite::pin_project;

use super::case::Polled;
use super::cases::BoxedCase;
use super::{Case, IntoCase, Selection, Step};
use crate::wait::Claim;

/// [`select!`](crate::select!) over a number of cases known only at run time, like Go's
/// `reflect.Select`.
///
/// Each case comes with a function that turns its result into a `T`. Only the winner's is called.
///
/// ```
/// use gosched::chan::{Select, chan};
///
/// # gosched::block_on(async {
/// let (senders, receivers): (Vec<_>, Vec<_>) = (0..5).map(|_| chan::<&str>(1)).unzip();
/// senders[3].try_send("hello").unwrap();
///
/// let mut select = Select::new();
/// for (index, rx) in receivers.iter().enumerate() {
///     select.case(rx.recv(), move |message| (index, message));
/// }
/// assert_eq!(select.wait().await, (3, Some("hello")));
/// # });
/// ```
#[must_use = "nothing is selected until `wait` or `or_default` is awaited"]
pub struct Select<'a, T> {
    cases: Vec<BoxedCase<'a, T>>,
}

impl<'a, T> Select<'a, T> {
    /// A select with no cases yet.
    pub fn new() -> Self {
        Self { cases: Vec::new() }
    }

    /// Adds a send, a receive, `ctx.done()`, or a wait for a timer, a ticker or a sleep.
    pub fn case<C>(
        &mut self,
        operation: C,
        then: impl FnOnce(<C::Case as Case>::Output) -> T + Send + 'a,
    ) -> &mut Self
    where
        C: IntoCase<Case: Send + 'a>,
    {
        self.push(operation.into_case(), then)
    }

    /// Adds any other future. If it loses, it is dropped part-way.
    pub fn future<F>(
        &mut self,
        future: F,
        then: impl FnOnce(F::Output) -> T + Send + 'a,
    ) -> &mut Self
    where
        F: IntoFuture<IntoFuture: Send + 'a>,
    {
        self.push(Polled::new(future.into_future()), then)
    }

    fn push<C: Case + Send + 'a>(
        &mut self,
        case: C,
        then: impl FnOnce(C::Output) -> T + Send + 'a,
    ) -> &mut Self {
        let then = Some(then);
        self.cases.push(Box::pin(Then { case, then }));
        self
    }

    /// Waits until one case happens. With no cases, it waits for ever.
    #[track_caller]
    pub fn wait(self) -> impl Future<Output = T> + Send {
        (self.start(false)).map(|output| output.expect("there is no default"))
    }

    /// Performs one case that is ready, or yields `None` if there was a moment when none was.
    #[track_caller]
    pub fn or_default(self) -> impl Future<Output = Option<T>> + Send {
        self.start(true)
    }

    #[track_caller]
    fn start(self, has_default: bool) -> impl Future<Output = Option<T>> + Send {
        let order = vec![0; self.cases.len()];
        Selection::new(self.cases, order, has_default)
    }
}

impl<T> Default for Select<'_, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Select<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cases = self.cases.len();
        f.debug_struct("Select").field("cases", &cases).finish()
    }
}

pin_project! {
    struct Then<C, F> {
        #[pin]
        case: C,
        then: Option<F>,
    }
}

fn call<A, T>(then: &mut Option<impl FnOnce(A) -> T>, output: A) -> T {
    then.take().expect("a select was polled after it ended")(output)
}

// SAFETY: everything is passed to the case.
unsafe impl<T, C: Case, F: FnOnce(C::Output) -> T> Case for Then<C, F> {
    type Output = T;

    fn may_be_ready(&self) -> bool {
        self.case.may_be_ready()
    }

    fn is_exact(&self) -> bool {
        self.case.is_exact()
    }

    fn version(&self) -> usize {
        self.case.version()
    }

    fn attempt(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let this = self.project();
        this.case.attempt(cx).map(|output| call(this.then, output))
    }

    fn step(self: Pin<&mut Self>, step: Step, cx: &mut Context<'_>) -> Poll<T> {
        let this = self.project();
        this.case
            .step(step, cx)
            .map(|output| call(this.then, output))
    }

    unsafe fn enlist(self: Pin<&mut Self>, claim: &Claim) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.project().case.enlist(claim) }
    }

    fn withdraw(self: Pin<&mut Self>) {
        self.project().case.withdraw();
    }

    fn collect(self: Pin<&mut Self>, waker: &Waker) -> Option<T> {
        let this = self.project();
        this.case
            .collect(waker)
            .map(|output| call(this.then, output))
    }
}
