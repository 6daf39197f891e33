//! The OS threads behind the Ms.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle, Thread};

use super::{Machine, Scheduler, Worker};
use crate::monitor::{self, Probe};
use crate::panic::Panic;
use crate::primitives::Lock;

use crate::{context, panic};

#[derive(Debug, Default)]
pub(crate) struct Threads {
    handles: Lock<BTreeMap<u64, JoinHandle<()>>>,
    /// The threads that the OS would not start.
    pub(crate) refused: AtomicU64,
    /// The thread that is shutting the runtime down, which each M tells of its end.
    pub(super) closer: OnceLock<Thread>,
}

impl Threads {
    pub(super) fn start(
        &self,
        scheduler: &Arc<Scheduler>,
        machine: &Arc<Machine>,
    ) -> io::Result<()> {
        let config = &scheduler.config;
        let name = Panic::catch(|| config.thread_name.call(()).replace('\0', ""));
        let builder = config.thread(name.map_err(|panic| io::Error::other(panic.to_string()))?);
        let (id, scheduler, machine) = (machine.id, scheduler.clone(), machine.clone());
        // Locked first, so that shutdown cannot miss the handle of a thread that has begun.
        let mut handles = self.handles.lock();
        let started = builder.spawn(move || run(scheduler, machine));
        handles.insert(
            id,
            started.inspect_err(|_| _ = self.refused.fetch_add(1, Relaxed))?,
        );
        Ok(())
    }

    /// Waits for every thread to end, except those of the Ms in `remaining`.
    pub(super) fn join_except(&self, remaining: &[Arc<Machine>]) {
        let mut handles = std::mem::take(&mut *self.handles.lock());
        for machine in remaining {
            handles.remove(&machine.id);
        }
        // A stop hook may be what drops the runtime.
        let others = handles
            .into_values()
            .filter(|handle| handle.thread().id() != thread::current().id());
        others.for_each(|handle| drop(handle.join()));
    }
}

fn run(scheduler: Arc<Scheduler>, machine: Arc<Machine>) {
    machine.bind();
    machine.probe.get_or_init(Probe::of_this_thread);
    // It has inherited that of the thread which started it.
    machine.set_urgency(scheduler.monitor.usual_urgency());
    monitor::sharpen_timeouts();
    let _current = context::enter(scheduler.clone());

    let worker = Worker::new(scheduler.clone(), machine);
    context::as_worker(&worker, || worker.run());
    if let Some(closer) = scheduler.threads.closer.get() {
        closer.unpark();
    }
    if let Some(hook) = &scheduler.config.on_thread_stop {
        panic::contain(|| hook.call(()));
    }
    if !scheduler.is_closing() {
        // Detached, so that its stack is freed now.
        scheduler.threads.handles.lock().remove(&worker.machine.id);
    }
}
