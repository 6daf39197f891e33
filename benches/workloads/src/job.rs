//! How an entrant is told what to run, and how it answers.
//!
//! `ENTRANT WORKLOAD KEY=NUMBER...` prints one line of `KEY=NUMBER` pairs and exits.

use std::collections::HashMap;
use std::time::Duration;
use std::{env, panic, process};

use crate::adapter::Runtime;
use crate::process::Process;

/// The exit status of an entrant that lacks what a workload needs.
pub const UNSUPPORTED: i32 = 3;

/// Runs a job and returns its figure, or `None` if the job is not one of this family's.
pub type Family<R> = fn(&R, &Job) -> Option<f64>;

/// A workload's name and parameters.
#[derive(Debug)]
pub struct Job {
    workload: String,
    parameters: HashMap<String, u64>,
}

impl Job {
    fn from_command_line() -> Option<Self> {
        let mut args = env::args().skip(1);
        let workload = args.next()?;
        let parameters = args
            .map(|arg| {
                let (key, number) = arg.split_once('=')?;
                Some((key.to_owned(), number.parse().ok()?))
            })
            .collect::<Option<_>>()?;
        Some(Self {
            workload,
            parameters,
        })
    }

    /// The workload's name.
    pub fn workload(&self) -> &str {
        &self.workload
    }

    /// A parameter that the workload cannot do without.
    pub fn get(&self, key: &str) -> u64 {
        let number = self.parameters.get(key);
        *number.unwrap_or_else(|| panic!("{} needs {key}=NUMBER", self.workload))
    }

    /// A parameter that is a time in microseconds.
    pub fn micros(&self, key: &str) -> Duration {
        Duration::from_micros(self.get(key))
    }

    /// Whether a parameter is given, and is not 0.
    pub fn flag(&self, key: &str) -> bool {
        self.parameters.get(key).is_some_and(|&number| number != 0)
    }

    /// Deals `n` out: the parameter `key`, and how much of `n` each of that many gets.
    pub(crate) fn split(&self, key: &str) -> (u64, u64) {
        let parts = self.get(key);
        (parts, self.get("n").div_ceil(parts))
    }
}

/// An entrant's `main`: runs the job on the command line with the first family that knows it.
pub fn main<R: Runtime>(families: &[Family<R>]) -> ! {
    // Runtimes contain a task's panic, which would turn a failed check into a hang.
    panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        process::exit(1);
    }));
    let Some(job) = Job::from_command_line() else {
        eprintln!("usage: ENTRANT WORKLOAD KEY=NUMBER... (`compare --print ROW` gives the line)");
        process::exit(2);
    };

    let runtime = R::start(job.get("workers") as usize);
    let this = Process::current();
    let cpu_time = || this.cpu_time().expect("read the CPU clock");
    let resident = this.memory().expect("read the resident memory");
    let before = cpu_time();
    let Some(value) = families.iter().find_map(|family| family(&runtime, &job)) else {
        eprintln!("this entrant cannot run {job:?}");
        process::exit(UNSUPPORTED);
    };
    let cpu = (cpu_time() - before).as_secs_f64();
    let memory = this.peak_memory().expect("read the peak memory");
    let threads = this.threads().expect("count the threads");
    let grown = memory.saturating_sub(resident);
    println!("value={value} cpu={cpu} memory={memory} grown={grown} threads={threads}");
    // Like a Go program, wait for nobody.
    process::exit(0);
}
