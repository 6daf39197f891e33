//! The open-loop client: it sends each request when it is due, whatever became of earlier ones.
//!
//! It shares its cores with the server, so it is one thread that sleeps in `epoll_wait` and never
//! spins. A request goes to the connection that has been free the longest. If none is free it
//! waits here, and that counts, because latency runs from when the request was due.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::timerfd::{self, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use nix::time::ClockId;
use workloads::percentile;
use workloads::service::{Kind, Request};

use super::connection::{Connection, check};
use super::mix::Mix;
use super::priority;
use super::schedule::{Arrival, Schedule};
use crate::load::Server;
use crate::run::{Sample, scaled};

const WARM_UP: Duration = Duration::from_millis(200);
const WINDOW: Duration = Duration::from_secs(2);
/// The timer's token in epoll. A connection's is its index.
const TIMER: u64 = u64::MAX;

/// Runs the mix against the server. The calling thread keeps real-time priority until it ends.
pub fn run(server: &Server, mix: Mix, spins_per_micro: f64, seed: u64) -> Result<Sample> {
    let mut client = Client::connect(server, mix, spins_per_micro)?;
    let warm_up = WARM_UP.mul_f64(server.scale.min(1.0));
    let schedule = Schedule::new(mix, warm_up, WINDOW.mul_f64(server.scale), seed);
    let real_time = priority::raise_this_thread();
    let cpu = client.follow(schedule, server)?;

    let Tally { short, long, .. } = &client.tally;
    let micros = |waits: &[Duration], percent| {
        (!waits.is_empty()).then(|| percentile(waits.to_vec(), percent).as_secs_f64() * 1e6)
    };
    Ok(Sample {
        value: micros(short, 50).context("no request was measured")?,
        tail: micros(short, 99).context("no request was measured")?,
        long_tail: micros(long, 99).unwrap_or(f64::NAN),
        batch: client.tally.batch_rate(),
        cpu: cpu.as_secs_f64(),
        memory: server.process.peak_memory()? as f64,
        threads: server.process.threads()? as f64,
        priority_refused: !real_time,
        ..Sample::default()
    })
}

/// What the replies after the warm-up have shown.
#[derive(Default)]
struct Tally {
    short: Vec<Duration>,
    long: Vec<Duration>,
    /// When the first and the latest reply came, and the batch's count of slices then.
    first: Option<(Duration, u64)>,
    latest: (Duration, u64),
}

impl Tally {
    fn record(&mut self, arrival: Arrival, now: Duration, slices: u64) {
        let waits = if arrival.long {
            &mut self.long
        } else {
            &mut self.short
        };
        waits.push(now - arrival.due);
        self.latest = (now, slices.max(self.latest.1));
        self.first.get_or_insert(self.latest);
    }

    /// Slices a second.
    fn batch_rate(&self) -> f64 {
        let ((from, before), (to, after)) = (self.first.unwrap_or_default(), self.latest);
        (after - before) as f64 / (to - from).as_secs_f64()
    }
}

struct Client {
    epoll: Epoll,
    timer: TimerFd,
    connections: Vec<Connection>,
    /// For each connection, the id and arrival of the request that it carries.
    outstanding: Vec<Option<(u64, Arrival)>>,
    free: VecDeque<usize>,
    /// The short request and the long one, each with its right answer.
    requests: [(Request, u64); 2],
    sent: u64,
    tally: Tally,
}

impl Client {
    /// Opens the connections, sees that each is served, and starts the batch.
    fn connect(server: &Server, mix: Mix, spins_per_micro: f64) -> Result<Self> {
        let request = |kind, micros, sleep, children| Request {
            id: 0,
            kind,
            steps: scaled(micros, spins_per_micro),
            sleep,
            children,
        };
        let requests = [
            request(Kind::Short, mix.short, 0, mix.children),
            request(Kind::Long, mix.compute, mix.block, 0),
        ];
        let requests = requests.map(|request| (request, request.expected()));

        let mut connections = Vec::new();
        for _ in 0..mix.connections {
            let mut connection = Connection::new(server.connect()?, mix.http);
            connection.ask(Request::default())?;
            connections.push(connection);
        }
        if mix.batch > 0 {
            connections[0].ask(request(Kind::Batch, mix.slice, 0, mix.batch))?;
        }

        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        for (token, Connection { stream, .. }) in (0..).zip(&connections) {
            stream.set_nonblocking(true)?;
            epoll.add(stream, EpollEvent::new(EpollFlags::EPOLLIN, token))?;
        }
        // Edge-triggered, the timer never has to be read.
        let timer = TimerFd::new(timerfd::ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC)?;
        let edge = EpollFlags::EPOLLIN | EpollFlags::EPOLLET;
        epoll.add(&timer, EpollEvent::new(edge, TIMER))?;
        Ok(Self {
            epoll,
            timer,
            outstanding: vec![None; connections.len()],
            free: (0..connections.len()).collect(),
            connections,
            requests,
            sent: 0,
            tally: Tally::default(),
        })
    }

    /// Sends every request and waits for every reply. Returns the server's CPU time after the
    /// warm-up.
    fn follow(&mut self, mut schedule: Schedule, server: &Server) -> Result<Duration> {
        let mut events = [EpollEvent::empty(); 64];
        let (mut next, mut armed, mut cpu_before) = (schedule.next(), None, None);
        let start = now()?;
        loop {
            while let Some(arrival) = next
                && start + arrival.due <= now()?
                && let Some(index) = self.free.pop_front()
            {
                if arrival.measured && cpu_before.is_none() {
                    cpu_before = Some(server.process.cpu_time()?);
                }
                self.send(index, arrival)?;
                next = schedule.next();
            }
            match next {
                None if self.free.len() == self.connections.len() => break,
                // With no connection free, only a reply is worth waking for.
                Some(Arrival { due, .. }) if armed != Some(due) && !self.free.is_empty() => {
                    let at = Expiration::OneShot((start + due).into());
                    self.timer.set(at, TimerSetTimeFlags::TFD_TIMER_ABSTIME)?;
                    armed = Some(due);
                }
                _ => {}
            }
            let ready = match self.epoll.wait(&mut events, EpollTimeout::NONE) {
                Err(Errno::EINTR) => 0,
                ready => ready?,
            };
            for event in events[..ready].iter().filter(|event| event.data() != TIMER) {
                self.receive(event.data() as usize, start)?;
            }
        }
        Ok(server.process.cpu_time()? - cpu_before.context("no request was measured")?)
    }

    fn send(&mut self, index: usize, arrival: Arrival) -> Result<()> {
        self.sent += 1;
        let (id, (request, _)) = (self.sent, self.requests[usize::from(arrival.long)]);
        self.outstanding[index] = Some((id, arrival));
        self.connections[index].send(Request { id, ..request })
    }

    fn receive(&mut self, index: usize, start: Duration) -> Result<()> {
        let Some(reply) = self.connections[index].receive()? else {
            return Ok(());
        };
        let outstanding = self.outstanding[index].take();
        let (id, arrival) = outstanding.context("a reply came that nobody asked for")?;
        check(reply, id, self.requests[usize::from(arrival.long)].1)?;
        if arrival.measured {
            self.tally.record(arrival, now()? - start, reply.slices);
        }
        self.free.push_back(index);
        Ok(())
    }
}

/// The time on the timer's clock.
fn now() -> Result<Duration> {
    Ok(ClockId::CLOCK_MONOTONIC.now()?.into())
}
