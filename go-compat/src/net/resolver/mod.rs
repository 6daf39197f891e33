//! Looks up names with the system's resolver, which blocks a thread and cannot be cancelled.
//!
//! When a name server is down, callers give up and try again while their lookups go on. So callers
//! of one name share a lookup, and only so many lookups run at once. The rest wait without a thread,
//! and leave nothing behind if they give up.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use gosched_executor::{layer, spawn_blocking};
use gosched_netpoll::Netpoller;

use super::socket::failed_to;
use crate::chan::{Receiver, Sender, chan};
use crate::sync::{Permit, Semaphore};

/// Each holds a thread and a descriptor. Go allows 500, and this leaves room for other blocking work.
const MOST_LOOKUPS: usize = 256;

pub(super) static SYSTEM: LazyLock<Resolver> = LazyLock::new(|| {
    Resolver::new(MOST_LOOKUPS, |name| {
        Ok((name, 0).to_socket_addrs()?.collect())
    })
});

type Answer = io::Result<Vec<SocketAddr>>;

pub(super) struct Resolver {
    look_up: Box<dyn Fn(&str) -> Answer + Send + Sync>,
    threads: Semaphore,
    running: Mutex<HashMap<Question, Arc<Lookup>>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    name: String,
    /// The address of the runtime's netpoller. Runtimes share no lookup, since one may shut down,
    /// and a virtual clock waits only for its own runtime's blocking calls.
    runtime: usize,
}

struct Lookup {
    /// Stays empty if the runtime shuts down first.
    answer: OnceLock<Answer>,
    /// Closed when the lookup has ended.
    ended: Receiver<Infallible>,
}

/// A lookup's place in the resolver. Dropping it ends the lookup, whether or not that has run.
struct Job {
    resolver: &'static Resolver,
    question: Question,
    lookup: Arc<Lookup>,
    /// Keeps the address in the question from being reused.
    _runtime: Arc<Netpoller>,
    _thread: Permit,
    _running: Sender<Infallible>,
}

impl Resolver {
    fn new(limit: usize, look_up: impl Fn(&str) -> Answer + Send + Sync + 'static) -> Self {
        Self {
            look_up: Box::new(look_up),
            threads: Semaphore::new(limit),
            running: Mutex::default(),
        }
    }

    /// The addresses of `name`, each with `port`.
    pub(super) async fn resolve(&'static self, name: String, port: u16) -> Answer {
        let netpoller = layer::with_netpoller(Arc::clone);
        let runtime = Arc::as_ptr(&netpoller).addr();
        let question = Question { name, runtime };
        let running = self.running().get(&question).cloned();
        let lookup = match running {
            Some(lookup) => lookup,
            None => self.start(&question, netpoller, self.threads.acquire(1).await),
        };
        lookup.ended.recv().await;
        let with_port = |mut address: SocketAddr| {
            address.set_port(port);
            address
        };
        match lookup.answer.get() {
            Some(Ok(addresses)) => Ok(addresses.iter().copied().map(with_port).collect()),
            Some(Err(error)) => Err(failed_to(
                format_args!("look up {:?}", question.name),
                error,
            )),
            None => Err(io::Error::other(
                "the runtime shut down during a name lookup",
            )),
        }
    }

    /// Starts a lookup, unless somebody did while the caller waited for `thread`.
    fn start(
        &'static self,
        question: &Question,
        runtime: Arc<Netpoller>,
        thread: Permit,
    ) -> Arc<Lookup> {
        let mut running = self.running();
        if let Some(lookup) = running.get(question) {
            return lookup.clone();
        }
        let (sender, ended) = chan(0);
        let answer = OnceLock::new();
        let lookup = Arc::new(Lookup { answer, ended });
        running.insert(question.clone(), lookup.clone());
        drop(running);
        let job = Job {
            resolver: self,
            question: question.clone(),
            lookup: lookup.clone(),
            _runtime: runtime,
            _thread: thread,
            _running: sender,
        };
        drop(spawn_blocking(move || job.run()));
        lookup
    }

    fn running(&self) -> MutexGuard<'_, HashMap<Question, Arc<Lookup>>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Job {
    fn run(self) {
        let answer = (self.resolver.look_up)(&self.question.name);
        _ = self.lookup.answer.set(answer);
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.resolver.running().remove(&self.question);
    }
}

#[cfg(all(test, not(gosched_loom)))]
mod tests;
