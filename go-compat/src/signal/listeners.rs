//! Who listens for which signal.

use std::collections::HashSet;
use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::c_int;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gosched_executor::layer::signals;
use signal_hook::consts::FORBIDDEN;
use signal_hook::low_level::{emulate_default_handler, signal_name};

use super::system::{Catcher, current_effect};
use crate::chan::Sender;
use crate::context::{Cancel, Context};

/// signal-hook panics on a number outside this range.
const SIGNALS: std::ops::Range<c_int> = 1..128;

pub(super) enum Sink {
    Channel(Sender<c_int>),
    Context(Context, Cancel),
}

impl Sink {
    fn is_listening(&self) -> bool {
        match self {
            Self::Channel(sender) => !sender.is_closed(),
            Self::Context(context, _) => context.err().is_none(),
        }
    }

    fn receive(&self, signal: c_int) {
        match self {
            Self::Channel(sender) => _ = sender.try_send(signal),
            Self::Context(_, cancel) => cancel.cancel_with(format!("received {}", name(signal))),
        }
    }
}

struct Listener {
    signals: Vec<c_int>,
    sink: Sink,
}

/// What a signal did before it was caught.
#[derive(Clone, Copy)]
pub(super) enum Effect {
    /// The system's default action.
    Default,
    /// The dump that `#[gosched::main]` prints for SIGQUIT.
    #[cfg(unix)]
    Dump,
    /// Nothing, as under `nohup`, or another handler, which signal-hook goes on calling.
    #[cfg(unix)]
    Other,
}

impl Effect {
    fn imitate(self, signal: c_int) {
        match self {
            // It fails for a signal whose default action it does not know.
            Self::Default => _ = emulate_default_handler(signal),
            #[cfg(unix)]
            Self::Dump => signals::quit(),
            #[cfg(unix)]
            Self::Other => {}
        }
    }
}

struct Registry {
    listeners: Vec<Arc<Listener>>,
    /// The signals that are caught, with their earlier effects. A handler cannot safely be
    /// removed, so that effect is imitated when nobody listens.
    caught: BTreeMap<c_int, Effect>,
    catcher: Option<Catcher>,
    /// A context stops listening before its waiters have been woken.
    is_delivering: bool,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
        listeners: Vec::new(),
        caught: BTreeMap::new(),
        catcher: None,
        is_delivering: false,
    });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn listen(signals: Vec<c_int>, sink: Sink) -> io::Result<()> {
    let invalid = |message| Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    if signals.is_empty() {
        return invalid("name at least one signal to listen for".to_owned());
    }
    let is_uncatchable = |signal: &&c_int| !SIGNALS.contains(signal) || FORBIDDEN.contains(signal);
    if let Some(&signal) = signals.iter().find(is_uncatchable) {
        return invalid(format!("{} cannot be caught", name(signal)));
    }
    // Pruning here keeps the list as short as the number of live listeners.
    drop(listeners());

    let registry = &mut *registry();
    let catcher = match &mut registry.catcher {
        Some(catcher) => catcher,
        vacant => vacant.insert(Catcher::start(deliver)?),
    };
    signals::add_relay(is_at_rest);
    for &signal in &signals {
        if let Entry::Vacant(entry) = registry.caught.entry(signal) {
            let earlier = current_effect(signal);
            catcher.catch(signal).map_err(|error| {
                io::Error::new(
                    error.kind(),
                    format!("{} cannot be caught: {error}", name(signal)),
                )
            })?;
            entry.insert(earlier);
        }
    }
    registry
        .listeners
        .push(Arc::new(Listener { signals, sink }));
    Ok(())
}

/// The live listeners. They are asked, and the rest dropped, outside the lock: a context may wake
/// its waiters, and holds the user's values.
fn listeners() -> Vec<Arc<Listener>> {
    let all = registry().listeners.clone();
    let (live, gone): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.sink.is_listening());
    let addresses: HashSet<_> = gone.iter().map(Arc::as_ptr).collect();
    registry()
        .listeners
        .retain(|it| !addresses.contains(&Arc::as_ptr(it)));
    live
}

/// Whether no signal could wake a goroutine.
fn is_at_rest() -> bool {
    let all = registry().listeners.clone();
    !all.iter().any(|it| it.sink.is_listening()) && !registry().is_delivering
}

fn deliver(signal: c_int) {
    registry().is_delivering = true;
    // A panic in a user's waker or destructor must not leave the process deaf.
    _ = panic::catch_unwind(|| {
        let mut listeners = listeners();
        listeners.retain(|listener| listener.signals.contains(&signal));
        for listener in &listeners {
            _ = panic::catch_unwind(AssertUnwindSafe(|| listener.sink.receive(signal)));
        }
        if listeners.is_empty() {
            let earlier = registry().caught[&signal];
            earlier.imitate(signal);
        }
    });
    registry().is_delivering = false;
    signals::report_idle();
}

fn name(signal: c_int) -> String {
    signal_name(signal).map_or_else(|| format!("signal {signal}"), str::to_owned)
}
