//! Goroutine names. They are kept aside, so that a goroutine without one pays nothing.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use crossbeam_utils::CachePadded;

use super::GoroutineId;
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

pub(crate) fn name_of(id: GoroutineId) -> Option<Arc<str>> {
    shard(id).lock().get(&id)?.last().cloned()
}

/// A name, which its bearer has until this is dropped.
#[derive(Debug)]
pub(crate) struct Label {
    pub(crate) name: Arc<str>,
    bearer: Option<GoroutineId>,
}

impl Label {
    pub(crate) fn new(name: Arc<str>) -> Self {
        Self { name, bearer: None }
    }

    pub(crate) fn move_to(&mut self, bearer: Option<GoroutineId>) {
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
