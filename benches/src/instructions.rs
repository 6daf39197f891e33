//! Counting the user-space instructions of one step of a workload.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::run::{Outcome, Sample, field};

/// How many times longer the second run is than the first.
pub const LONGER: f64 = 3.0;

/// The better of the tools that work on this machine. `perf` needs hardware counters.
pub static COUNTER: LazyLock<Option<Counter>> = LazyLock::new(|| {
    let works = |counter: &Counter| {
        let output = counter.command().arg("true").output();
        output.is_ok_and(|output| {
            counter
                .read(&String::from_utf8_lossy(&output.stderr))
                .is_some()
        })
    };
    [Counter::Perf, Counter::Callgrind].into_iter().find(works)
});

/// A tool that counts instructions.
#[derive(Clone, Copy)]
pub enum Counter {
    Perf,
    Callgrind,
}

impl Counter {
    /// The tool's command line, up to the program that it runs.
    pub fn words(self) -> &'static str {
        match self {
            Self::Perf => "perf stat -x, -e instructions:u --",
            Self::Callgrind => "valgrind --tool=callgrind --callgrind-out-file=/dev/null",
        }
    }

    fn command(self) -> Command {
        let mut words = self.words().split(' ');
        let mut command = Command::new(words.next().expect("a program"));
        command.args(words);
        command
    }

    /// The count in the tool's report. On a CPU with two kinds of core, `perf` gives one for each.
    fn read(self, report: &str) -> Option<f64> {
        let counts = report.lines().filter_map(|line| match self {
            Self::Perf if line.contains("instructions") => line.split(',').next(),
            Self::Perf => None,
            Self::Callgrind => Some(line.split_once("Collected :")?.1),
        });
        let counts = counts.filter_map(|count| count.trim().parse::<f64>().ok());
        counts.reduce(|a, b| a + b).filter(|&count| count > 0.0)
    }

    /// The instructions of one step. It is the difference of two runs, so that start-up cancels.
    pub fn each_step(self, shorter: &Command, longer: &Command, limit: Duration) -> Outcome {
        let difference = || {
            let Some((base, first)) = self.count(shorter, limit)? else {
                return Ok(Outcome::OutOfTime);
            };
            let Some((total, second)) = self.count(longer, limit)? else {
                return Ok(Outcome::OutOfTime);
            };
            let steps = second.value - first.value;
            ensure!(steps > 0.0, "the longer run took no more steps");
            ensure!(total > base, "the longer run took no more instructions");
            Ok(Outcome::Finished(Sample {
                value: (total - base) / steps,
                ..second
            }))
        };
        difference().unwrap_or_else(|error| Outcome::Failed(format!("{error:#}")))
    }

    /// One run's instructions and its own report, or `None` if it ran out of time.
    fn count(self, entrant: &Command, limit: Duration) -> Result<Option<(f64, Sample)>> {
        let mut command = self.command();
        command.arg(entrant.get_program()).args(entrant.get_args());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        // A group of its own, because the entrant is a child of `perf` and would outlive it.
        let mut child = command.stdin(Stdio::null()).process_group(0).spawn()?;
        let mut stderr = child.stderr.take().expect("piped above");
        let (done, finished) = mpsc::channel();
        thread::spawn(move || {
            let mut report = String::new();
            done.send(stderr.read_to_string(&mut report).map(|_| report))
        });
        let Ok(report) = finished.recv_timeout(limit) else {
            killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL)?;
            child.wait()?;
            return Ok(None);
        };
        let (report, exit) = (report?, child.wait_with_output()?);
        ensure!(exit.status.success(), "{}\n{report}", exit.status);
        let line = String::from_utf8_lossy(&exit.stdout);
        let sample = Sample {
            value: field(&line, "value=")?,
            cpu: field(&line, "cpu=")?,
            memory: field(&line, "memory=")?,
            threads: field(&line, "threads=")?,
            ..Sample::default()
        };
        let count = self.read(&report);
        Ok(Some((
            count.with_context(|| format!("no count in:\n{report}"))?,
            sample,
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_count_of_each_tool() {
        let perf = |count| Counter::Perf.read(&format!("{count},,instructions:u,900,100.00,,\n"));
        assert_eq!(perf("1234"), Some(1234.0));
        assert_eq!(perf("<not supported>"), None);
        let callgrind = "==7== Events    : Ir\n==7== Collected : 5678\n";
        assert_eq!(Counter::Callgrind.read(callgrind), Some(5678.0));
    }
}
