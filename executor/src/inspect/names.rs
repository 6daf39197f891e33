//! Naming a goroutine for dumps and traces.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::goroutine::{GoroutineId, Label};
use crate::trace::with_current_lane;

/// Names the goroutine that runs `future`, in dumps and traces, from its first poll to its drop.
///
/// ```
/// # mod gosched { pub use gosched_executor::{self as runtime, *}; }
/// use gosched::{Handle, block_on, runtime::named, spawn};
///
/// let dump = block_on(spawn(named("auditor", async { Handle::current().dump() }))).unwrap();
/// assert!(dump.to_string().contains(r#""auditor" [running"#));
/// ```
pub fn named<F: IntoFuture>(name: impl Into<Arc<str>>, future: F) -> Named<F::IntoFuture> {
    Named {
        future: future.into_future(),
        label: Label::new(name.into()),
    }
}

pin_project_lite::pin_project! {
    /// The future of [`named`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless awaited"]
    pub struct Named<F> {
        #[pin]
        future: F,
        label: Label,
    }
}

impl<F: Future> Future for Named<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.label.move_to(GoroutineId::current());
        with_current_lane(|lane| lane.name(&this.label.name));
        this.future.poll(cx)
    }
}
