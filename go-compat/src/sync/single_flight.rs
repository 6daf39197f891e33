//! Sharing one run among the callers that ask for the same thing at the same time.
//!
//! The callers of one key share a *flight*. Each waits for its value or for its turn, and the one
//! whose turn it is runs its own future. A flight leaves the table before its value is known, so
//! nobody gets the value of a run that had ended before they called. It also leaves with its last
//! caller.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::pin::pin;
use std::sync::{self, Arc, OnceLock, PoisonError};

use futures::future::{Either, select};

use super::{Mutex, MutexGuard, WaitGroup};

/// Lets callers with the same key share one run: Go's `singleflight`.
///
/// It is not a cache: once a run has ended, the next caller starts another. If the caller that is
/// running is dropped or panics, one that was waiting runs its own future instead.
///
/// ```
/// use gosched::sync::SingleFlight;
/// use gosched::yield_now;
///
/// # gosched::block_on(async {
/// let lookups = SingleFlight::new();
/// let look_up = |answer| async move {
///     yield_now().await;
///     answer
/// };
/// let answers = futures::join!(lookups.call("key", look_up(1)), lookups.call("key", look_up(2)));
/// assert_eq!(answers, (1, 1));
/// assert_eq!(lookups.call("key", look_up(3)).await, 3);
/// # });
/// ```
pub struct SingleFlight<K, V> {
    /// Callers hold the keys too, so that none is dropped under the lock.
    table: sync::Mutex<Table<K, V>>,
}

type Table<K, V> = HashMap<Arc<K>, Entry<K, V>>;

struct Entry<K, V> {
    flight: Arc<Flight<K, V>>,
    callers: usize,
}

struct Flight<K, V> {
    key: Arc<K>,
    /// Held by the caller that is running.
    turn: Mutex<()>,
    value: OnceLock<V>,
    /// Counts 1 until the value is set. It releases all the waiters at once, which `turn` would not.
    unfinished: WaitGroup,
}

impl<K, V> SingleFlight<K, V> {
    /// A group with nothing in flight.
    pub fn new() -> Self {
        Self {
            table: sync::Mutex::default(),
        }
    }

    fn table(&self) -> sync::MutexGuard<'_, Table<K, V>> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<K: Hash + Eq, V> SingleFlight<K, V> {
    /// Go's `Do`: runs `work`, or else waits for the run that `key` has in flight and drops `work`
    /// unpolled. Every caller gets a clone of the value, so put an error in an `Arc`.
    ///
    /// The future runs inside this call, so the others wait for as long as it is left unpolled.
    #[doc(alias = "do")]
    pub async fn call(&self, key: K, work: impl IntoFuture<Output = V>) -> V
    where
        V: Clone,
    {
        let caller = self.join(Arc::new(key));
        let flight = &*caller.flight;
        let _turn = flight.turn_or_value().await;
        if let Some(value) = flight.value.get() {
            return value.clone();
        }
        let value = work.await;
        caller.remove_flight_if(|_| true);
        let value = flight.value.get_or_init(|| value);
        flight.unfinished.done();
        value.clone()
    }

    /// Makes the next caller with `key` start a new run. Those that are waiting stay with the old.
    pub fn forget(&self, key: &K) {
        let _dropped_outside_the_lock = remove(&mut self.table(), key);
    }

    fn join(&self, key: Arc<K>) -> Caller<'_, K, V> {
        let mut table = self.table();
        let entry = table.entry(key.clone()).or_insert_with(|| Entry {
            flight: Flight::new(key.clone()),
            callers: 0,
        });
        entry.callers += 1;
        Caller {
            group: self,
            flight: entry.flight.clone(),
        }
    }
}

/// Removes an entry, and gives back the room that a burst of keys has left behind.
fn remove<K: Hash + Eq, V>(table: &mut Table<K, V>, key: &K) -> Option<Entry<K, V>> {
    /// A table this small is not worth allocating again.
    const KEPT: usize = 16;

    let entry = table.remove(key);
    let wanted = table.len().max(KEPT);
    if table.capacity() > 8 * wanted {
        table.shrink_to(2 * wanted);
    }
    entry
}

impl<K, V> Flight<K, V> {
    fn new(key: Arc<K>) -> Arc<Self> {
        let unfinished = WaitGroup::new();
        unfinished.add(1);
        Arc::new(Self {
            key,
            turn: Mutex::new(()),
            value: OnceLock::new(),
            unfinished,
        })
    }

    /// Waits for the turn, or returns `None` once the value is set.
    async fn turn_or_value(&self) -> Option<MutexGuard<'_, ()>> {
        match select(pin!(self.unfinished.wait()), pin!(self.turn.lock())).await {
            Either::Left(_) => None,
            Either::Right((turn, _)) => Some(turn),
        }
    }
}

/// A caller's share in a flight.
struct Caller<'a, K: Hash + Eq, V> {
    group: &'a SingleFlight<K, V>,
    flight: Arc<Flight<K, V>>,
}

impl<K: Hash + Eq, V> Caller<'_, K, V> {
    /// Asks `is_over`, unless the flight has left the table, where a later one may have its key.
    fn remove_flight_if(&self, is_over: impl FnOnce(&mut Entry<K, V>) -> bool) {
        let (mut table, key) = (self.group.table(), &*self.flight.key);
        let entry = table.get_mut(key);
        if entry.is_some_and(|entry| Arc::ptr_eq(&entry.flight, &self.flight) && is_over(entry)) {
            remove(&mut table, key);
        }
    }
}

impl<K: Hash + Eq, V> Drop for Caller<'_, K, V> {
    fn drop(&mut self) {
        if self.flight.value.get().is_none() {
            self.remove_flight_if(|entry| {
                entry.callers -= 1;
                entry.callers == 0
            });
        }
    }
}

impl<K, V> Default for SingleFlight<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K, V> fmt::Debug for SingleFlight<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_flight = self.table().len();
        f.debug_struct("SingleFlight")
            .field("in_flight", &in_flight)
            .finish()
    }
}
