//! What the client asks for, and how often.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};

use crate::catalog::time_label;

/// A mix of requests. Times are in microseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mix {
    /// Requests a second.
    pub rate: u64,
    /// How long a short request computes, or each of its children if it has any.
    pub short: u64,
    pub children: u64,
    /// The fraction of the requests that are long.
    pub share: f64,
    /// How long a long request computes.
    pub compute: u64,
    /// How long a long request blocks its thread.
    pub block: u64,
    /// How many tasks compute and yield beside the requests.
    pub batch: u64,
    /// How long each of those computes between yields.
    pub slice: u64,
    pub connections: u64,
    /// Whether the requests travel as HTTP/1.1.
    pub http: bool,
}

impl Mix {
    /// Short requests only.
    pub const fn at(rate: u64) -> Self {
        Self {
            rate,
            short: 10,
            children: 0,
            share: 0.0,
            compute: 0,
            block: 0,
            batch: 0,
            slice: 5000,
            connections: 400,
            http: false,
        }
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        const TEN_SECONDS: u64 = 10_000_000;
        let within = |least: u64, most: u64| {
            let number = value.parse().ok().filter(|n| (least..=most).contains(n));
            number.with_context(|| format!("{key} must be a whole number from {least} to {most}"))
        };
        match key {
            "rate" => self.rate = within(1, 1_000_000)?,
            "short" => self.short = within(0, TEN_SECONDS)?,
            "children" => self.children = within(0, 10_000)?,
            "compute" => self.compute = within(0, TEN_SECONDS)?,
            "block" => self.block = within(0, TEN_SECONDS)?,
            "batch" => self.batch = within(0, 10_000)?,
            "slice" => self.slice = within(1, TEN_SECONDS)?,
            "connections" => self.connections = within(1, 20_000)?,
            "http" => self.http = within(0, 1)? == 1,
            "share" => {
                let share = value.parse().ok().filter(|n| (0.0..=0.99).contains(n));
                self.share = share.context("share must be from 0 to 0.99")?;
            }
            _ => bail!("a mix has no `{key}`; see --help"),
        }
        Ok(())
    }
}

impl FromStr for Mix {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut mix = Self::at(10_000);
        for pair in text.split(',') {
            let split = pair.split_once('=');
            let (key, value) = split.with_context(|| format!("`{pair}` is not KEY=NUMBER"))?;
            mix.set(key, value)?;
        }
        ensure!(
            (mix.share > 0.0) == (mix.compute + mix.block > 0),
            "long requests need both a share and a time to compute or block"
        );
        Ok(mix)
    }
}

impl fmt::Display for Mix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = |micros| time_label(micros, " ");
        let protocol = if self.http { "HTTP " } else { "" };
        write!(f, "{} {protocol}requests a second ", self.rate)?;
        match self.children {
            0 => write!(f, "of {}", time(self.short))?,
            n => write!(f, "that each join {n} children of {}", time(self.short))?,
        }
        if self.share > 0.0 {
            let long = [("compute", self.compute), ("block", self.block)];
            let long = long.iter().filter(|(_, micros)| *micros > 0);
            let long = long.map(|&(verb, micros)| format!("{verb} for {}", time(micros)));
            let percent = (self.share * 1e6).round() / 1e4;
            write!(f, "; {percent}% {}", long.collect::<Vec<_>>().join(" and "))?;
        }
        if self.batch > 0 {
            let (tasks, slice) = (self.batch, time(self.slice));
            write!(
                f,
                ", beside {tasks} tasks that compute for {slice} and yield"
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_mix_and_describes_it() {
        let mix: Mix = "rate=12000,share=0.002,block=2500".parse().unwrap();
        assert_eq!(
            mix.to_string(),
            "12000 requests a second of 10 µs; 0.2% block for 2.5 ms"
        );
    }

    #[test]
    fn refuses_a_mix_that_makes_no_sense() {
        for text in [
            "",
            "rate=0",
            "pace=1",
            "share=0.1",
            "block=5",
            "share=1,block=5",
        ] {
            assert!(text.parse::<Mix>().is_err(), "{text}");
        }
    }
}
