//! The server of the service rows. Each request says what to do, so one server fits every mix.
//!
//! With `offload=1` the long work goes through `spawn_blocking`; otherwise nothing tells the
//! runtime.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{array, thread};

use crate::Job;
use crate::adapter::{Runtime, Tcp};
use crate::blocking::occupy;
use crate::compute::{Work, spin};
use crate::net::serve;
use crate::tasks::sum_of;

/// The bytes in a request over plain TCP.
pub const REQUEST: usize = 40;
/// The bytes in a reply.
pub const REPLY: usize = 24;

/// The slices of work that the batch has finished.
static SLICES: AtomicU64 = AtomicU64::new(0);

/// What sort of work a request asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    /// Work that any programmer would leave in the task.
    #[default]
    Short = 0,
    /// Work that an expert would move to `spawn_blocking`.
    Long = 1,
    /// Starts `children` tasks that compute `steps` and yield, until the process ends.
    Batch = 2,
}

/// What the client asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Request {
    /// Returned in the reply.
    pub id: u64,
    /// The sort of work.
    pub kind: Kind,
    /// Steps of [`spin`].
    pub steps: u64,
    /// Microseconds for which to block the thread.
    pub sleep: u64,
    /// How many tasks to start and join, each doing the work. With none, the handler does it.
    pub children: u64,
}

/// What the server answers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reply {
    /// The request's.
    pub id: u64,
    /// See [`Request::expected`].
    pub answer: u64,
    /// The slices of work that the batch has finished so far.
    pub slices: u64,
}

impl Request {
    fn words(self) -> [u64; 5] {
        let kind = self.kind as u64;
        [self.id, kind, self.steps, self.sleep, self.children]
    }

    fn from_words([id, kind, steps, sleep, children]: [u64; 5]) -> Option<Self> {
        let kind = *[Kind::Short, Kind::Long, Kind::Batch].get(kind as usize)?;
        Some(Self {
            id,
            kind,
            steps,
            sleep,
            children,
        })
    }

    /// The request as it travels over plain TCP.
    pub fn to_bytes(self) -> [u8; REQUEST] {
        pack(self.words())
    }

    /// The request as an HTTP path.
    pub fn to_path(self) -> String {
        let [id, kind, steps, sleep, children] = self.words();
        format!("/{id}/{kind}/{steps}/{sleep}/{children}")
    }

    /// The inverse of [`Self::to_path`].
    pub fn from_path(path: &str) -> Option<Self> {
        let (mut parts, mut words) = (path.split('/').skip(1), [0; 5]);
        for word in &mut words {
            *word = parts.next()?.parse().ok()?;
        }
        Self::from_words(words)
    }

    /// The right answer. Finding it takes as long as the request's computing.
    pub fn expected(self) -> u64 {
        match self.kind {
            Kind::Batch => self.children,
            _ => part(self.steps) * self.children.max(1),
        }
    }

    /// Does what the request says.
    pub async fn perform<R: Runtime>(self, offload: bool) -> Reply {
        let work = move || {
            if self.sleep > 0 {
                thread::sleep(Duration::from_micros(self.sleep));
            }
            part(self.steps)
        };
        let answer = match self.kind {
            Kind::Batch => {
                let slice = Work::new(self.steps);
                occupy::<R>(self.children, offload, move || {
                    slice.perform();
                    SLICES.fetch_add(1, Relaxed);
                });
                self.children
            }
            _ if self.children > 0 => {
                sum_of::<R, _>(self.children, |_| async move { work() }).await
            }
            Kind::Long if offload => R::spawn_blocking(work).await,
            _ => work(),
        };
        Reply {
            id: self.id,
            answer,
            slices: SLICES.load(Relaxed),
        }
    }
}

impl Reply {
    /// The reply as it travels, over plain TCP or as an HTTP body.
    pub fn to_bytes(self) -> [u8; REPLY] {
        pack([self.id, self.answer, self.slices])
    }

    /// The inverse of [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8; REPLY]) -> Self {
        let [id, answer, slices] = unpack(bytes);
        Self { id, answer, slices }
    }
}

/// One task's part of an answer: few enough bits that the children's sum cannot overflow.
fn part(steps: u64) -> u64 {
    spin(steps) & u64::from(u32::MAX)
}

fn pack<const WORDS: usize, const BYTES: usize>(words: [u64; WORDS]) -> [u8; BYTES] {
    array::from_fn(|index| words[index / 8].to_le_bytes()[index % 8])
}

fn unpack<const WORDS: usize>(bytes: &[u8]) -> [u64; WORDS] {
    array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]))
}

/// Runs `service`, which the driver talks to.
pub fn run<R: Tcp>(runtime: &R, job: &Job) -> Option<f64> {
    if job.workload() != "service" {
        return None;
    }
    let offload = job.flag("offload");
    serve(runtime, move |stream| answer::<R>(stream, offload))
}

async fn answer<R: Tcp>(mut stream: R::Stream, offload: bool) {
    // Room to spare: a short read can tell a runtime that the socket is drained.
    let mut buffer = [0; 2 * REQUEST];
    loop {
        let mut filled = 0;
        while filled < REQUEST {
            let read = R::receive(&mut stream, &mut buffer[filled..]).await;
            match read.expect("read") {
                0 => return,
                length => filled += length,
            }
        }
        assert_eq!(filled, REQUEST, "one request at a time");
        let request = Request::from_words(unpack(&buffer)).expect("a known kind");
        let reply = request.perform::<R>(offload).await.to_bytes();
        R::transmit(&mut stream, &reply).await.expect("write");
    }
}
