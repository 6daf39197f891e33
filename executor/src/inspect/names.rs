//! Goroutine names. They are kept aside, so that a goroutine without one pays nothing.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};

use crossbeam_utils::CachePadded;

use super::trace::with_current_lane;
use crate::goroutine::GoroutineId;
use crate::primitives::Lock;

/// Enough that Ps seldom meet at one lock.
const SHARDS: usize = 64;

/// Each goroutine's names, innermost last.
type Shard = Lock<BTreeMap<GoroutineId, Vec<Arc<str>>>>;

static NAMES: LazyLock<[CachePadded<Shard>; SHARDS]> =
    LazyLock::new(|| std::array::from_fn(|_| CachePadded::default()));

fn shard(id: GoroutineId) -> &'static Shard {
    &NAMES[id.get() as usize % SHARDS]
}

pub(super) fn name_of(id: GoroutineId) -> Option<Arc<str>> {
    shard(id).lock().get(&id)?.last().cloned()
}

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
        label: Label {
            name: name.into(),
            bearer: None,
        },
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

#[derive(Debug)]
struct Label {
    name: Arc<str>,
    bearer: Option<GoroutineId>,
}

impl Label {
    fn move_to(&mut self, bearer: Option<GoroutineId>) {
        if bearer == self.bearer {
            return;
        }
        if let Some(id) = std::mem::replace(&mut self.bearer, bearer) {
            let mut shard = shard(id).lock();
            let names = shard.entry(id).or_default();
            if let Some(place) = names.iter().rposition(|name| Arc::ptr_eq(name, &self.name)) {
                names.remove(place);
            }
            if names.is_empty() {
                shard.remove(&id);
            }
        }
        if let Some(id) = bearer {
            let mut shard = shard(id).lock();
            shard.entry(id).or_default().push(self.name.clone());
        }
    }
}

impl Drop for Label {
    fn drop(&mut self) {
        self.move_to(None);
    }
}
