//! The goroutine that sees a child to its end, whatever becomes of the [`Child`](super::Child).
//!
//! It reaps the child, and kills it first if its context is done. Reaping and killing take one
//! lock, so a kill never reaches a process that has reused the id.

use std::io;
use std::process::{self, ExitStatus};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use gosched_executor::{Handle, named};

use super::system::Watch;
use crate::chan::{Receiver, Sender, chan};
use crate::context::{self, Context};
use crate::time;

/// The time between looks at a child that cannot be watched, for want of a descriptor or a thread.
const RECHECK: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub(super) struct Process {
    pub(super) id: u32,
    pub(super) context: Context,
    state: Mutex<State>,
    /// Closed once the child has been reaped.
    reaped: Receiver<()>,
}

#[derive(Debug)]
struct State {
    child: process::Child,
    /// Set if the context was done while the child ran.
    interrupted: Option<context::Error>,
}

impl Process {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[cfg(windows)]
    pub(super) fn handle(&self) -> io::Result<std::os::windows::io::OwnedHandle> {
        std::os::windows::io::AsHandle::as_handle(&self.state().child).try_clone_to_owned()
    }

    pub(super) fn kill(&self) -> io::Result<()> {
        let child = &mut self.state().child;
        match child.try_wait()? {
            Some(_) => Ok(()),
            None => child.kill(),
        }
    }

    /// Reaps the child if it has ended. `None` while it runs.
    pub(super) fn outcome(&self) -> io::Result<Option<ExitStatus>> {
        let mut state = self.state();
        match (state.child.try_wait()?, state.interrupted) {
            (Some(_), Some(error)) => Err(error.into()),
            (status, _) => Ok(status),
        }
    }

    pub(super) async fn ended(&self) -> io::Result<ExitStatus> {
        self.reaped.recv().await;
        (self.outcome()?).ok_or_else(|| io::Error::other("something else has reaped the child"))
    }

    /// An error means that somebody else has reaped it.
    fn is_running(&self) -> bool {
        matches!(self.outcome(), Ok(None))
    }

    fn interrupt(&self, error: context::Error) {
        let mut state = self.state();
        if let Ok(None) = state.child.try_wait() {
            state.interrupted = Some(error);
            // A child that has changed its user cannot be killed, and is waited for.
            _ = state.child.kill();
        }
    }

    async fn reap(&self, watch: Option<&Watch>) {
        while self.is_running() {
            match watch {
                Some(working) if working.changed().await.is_ok() => {}
                _ => time::sleep(RECHECK).await,
            }
        }
    }
}

pub(super) fn start(child: process::Child, context: Context) -> Arc<Process> {
    let (close, reaped) = chan(0);
    let process = Arc::new(Process {
        id: child.id(),
        context,
        state: Mutex::new(State {
            child,
            interrupted: None,
        }),
        reaped,
    });
    let supervisor = Supervisor {
        process: process.clone(),
        reaped: close,
    };
    supervisor.start_on(&Handle::current());
    process
}

struct Supervisor {
    process: Arc<Process>,
    reaped: Sender<()>,
}

impl Supervisor {
    fn start_on(self, runtime: &Handle) {
        let name = format!("process {}", self.process.id);
        drop(runtime.spawn(named(name, self.run())));
    }

    async fn run(self) {
        let process = &self.process;
        // A child that has been reaped cannot be watched, and trying would catch SIGCHLD in vain.
        let watch = process
            .is_running()
            .then(|| Watch::new(process).ok())
            .flatten();
        if let Err(error) = process.context.run(process.reap(watch.as_ref())).await {
            process.interrupt(error);
            process.reap(watch.as_ref()).await;
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if self.process.is_running() {
            // Its runtime has shut down, which the default one never does.
            let successor = Self {
                process: self.process.clone(),
                reaped: self.reaped.clone(),
            };
            successor.start_on(&Handle::global());
        } else {
            self.reaped.close();
        }
    }
}
