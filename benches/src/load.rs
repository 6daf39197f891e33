//! The clients that the driver runs against an entrant that is a server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use workloads::net::MESSAGE;
use workloads::percentile;
use workloads::process::Process;

use crate::run::{Sample, scaled};

const PACE: Duration = Duration::from_millis(1);
const PACED_WINDOW: Duration = Duration::from_millis(300);
/// Time for the server to accept the connection and start its hogs.
const HEAD_START: Duration = Duration::from_millis(20);
/// Time for a runtime to notice that it is idle.
const SETTLE: Duration = Duration::from_millis(150);
const IDLE_WINDOW: Duration = Duration::from_millis(600);

/// An entrant that is listening on loopback.
pub struct Server {
    pub process: Process,
    pub address: SocketAddr,
    pub scale: f64,
}

impl Server {
    /// The median and p99 waits for an echo, in microseconds.
    pub fn paced(&self) -> Result<Sample> {
        let mut stream = self.connect()?;
        thread::sleep(HEAD_START);
        self.observe(|| {
            let (start, mut waits) = (Instant::now(), Vec::new());
            let mut due = start;
            while waits.is_empty() || start.elapsed() < PACED_WINDOW.mul_f64(self.scale) {
                waits.push(echo(&mut stream, waits.len() as u8)?);
                due = (due + PACE).max(Instant::now());
                thread::sleep(due.saturating_duration_since(Instant::now()));
            }
            Ok(Sample {
                value: percentile(waits.clone(), 50).as_secs_f64() * 1e6,
                tail: percentile(waits, 99).as_secs_f64() * 1e6,
                ..Sample::default()
            })
        })
    }

    /// Wake-ups a second, over all the server's threads.
    pub fn idle(&self) -> Result<Sample> {
        let mut stream = self.connect()?;
        echo(&mut stream, 0)?;
        thread::sleep(SETTLE);
        self.observe(|| {
            let (before, start) = (self.process.sleeps()?, Instant::now());
            thread::sleep(IDLE_WINDOW.mul_f64(self.scale));
            let after = self.process.sleeps()?;
            let woken = after
                .iter()
                .map(|(id, sleeps)| sleeps - before.get(id).unwrap_or(&0));
            let retired = before.keys().filter(|id| !after.contains_key(*id)).count();
            let wake_ups = woken.sum::<u64>() as f64 + retired as f64;
            Ok(Sample {
                value: wake_ups / start.elapsed().as_secs_f64(),
                ..Sample::default()
            })
        })
    }

    /// Requests a second under `wrk`.
    pub fn wrk(&self, connections: u64, keep_alive: bool, silent: u64) -> Result<Sample> {
        let _silent = (0..scaled(silent, self.scale.min(1.0)).max(1))
            .map(|_| fetch(self.connect()?))
            .collect::<Result<Vec<_>>>()?;
        let mut wrk = Command::new("wrk");
        wrk.args(["--threads=1", "--latency"])
            .arg(format!("--connections={connections}"))
            .arg(format!("--duration={}s", scaled(1, self.scale)));
        if !keep_alive {
            wrk.args(["--header", "Connection: close"]);
        }
        wrk.arg(format!("http://{}/", self.address));
        self.observe(|| {
            let output = wrk.output().context("cannot run wrk")?;
            let report = String::from_utf8_lossy(&output.stdout);
            read_wrk(&report).with_context(|| format!("wrk said:\n{report}"))
        })
    }

    pub fn connect(&self) -> Result<TcpStream> {
        let stream = TcpStream::connect(self.address)?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    /// Adds what the server used meanwhile to a client's figures.
    fn observe(&self, client: impl FnOnce() -> Result<Sample>) -> Result<Sample> {
        let before = self.process.cpu_time()?;
        let sample = client()?;
        Ok(Sample {
            cpu: (self.process.cpu_time()? - before).as_secs_f64(),
            memory: self.process.peak_memory()? as f64,
            threads: self.process.threads()? as f64,
            ..sample
        })
    }
}

fn echo(stream: &mut TcpStream, byte: u8) -> Result<Duration> {
    let (request, mut reply) = ([byte; MESSAGE], [!byte; MESSAGE]);
    let start = Instant::now();
    stream.write_all(&request)?;
    stream.read_exact(&mut reply)?;
    ensure!(reply == request, "the echo differs from the request");
    Ok(start.elapsed())
}

/// Makes one request and checks the body, which `wrk` does not.
fn fetch(mut stream: TcpStream) -> Result<TcpStream> {
    stream.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")?;
    let mut response = BufReader::new(&stream);
    let mut length = 0;
    for line in response.by_ref().lines() {
        match line?.to_lowercase().split_once(": ") {
            Some(("content-length", number)) => length = number.parse()?,
            None if length > 0 => break,
            _ => {}
        }
    }
    let mut body = vec![0; length];
    response.read_exact(&mut body)?;
    ensure!(
        length > 0 && body.iter().all(|&byte| byte == b'x'),
        "the response has the wrong body"
    );
    Ok(stream)
}

fn read_wrk(report: &str) -> Result<Sample> {
    ensure!(
        !report.contains("Socket errors") && !report.contains("Non-2xx"),
        "requests failed"
    );
    let lines = || report.lines().map(str::trim);
    let after = |label| {
        lines()
            .find_map(|line| line.strip_prefix(label))
            .context(label)
    };
    let (requests, _) = lines()
        .find_map(|line| line.split_once(" requests in"))
        .context("count")?;
    let tail = after("99%")?.trim();
    let (number, unit) = tail.split_at(tail.find(char::is_alphabetic).context("unit")?);
    let micros = match unit {
        "us" => 1.0,
        "ms" => 1e3,
        "s" => 1e6,
        _ => bail!("unknown unit `{unit}`"),
    };
    let sample = Sample {
        value: after("Requests/sec:")?.trim().parse()?,
        tail: number.parse::<f64>()? * micros,
        requests: requests.parse()?,
        ..Sample::default()
    };
    ensure!(sample.requests > 0.0, "no request was answered");
    Ok(sample)
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = "  Latency Distribution\n     50%  310.00us\n     99%    1.25ms\n  \
                          2000 requests in 1.00s, 0.17MB read\nRequests/sec:   1998.50\n";

    #[test]
    fn reads_the_figures_of_wrk() {
        let sample = read_wrk(REPORT).unwrap();
        assert_eq!(
            (sample.value, sample.tail, sample.requests),
            (1998.5, 1250.0, 2000.0)
        );
    }

    #[test]
    fn failed_requests_void_the_figures() {
        assert!(read_wrk(&format!("{REPORT}  Non-2xx or 3xx responses: 7\n")).is_err());
        assert!(read_wrk(&format!("{REPORT}  Socket errors: connect 0, read 3\n")).is_err());
    }
}
