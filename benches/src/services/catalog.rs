//! The service rows, with their mixes and targets.

use super::ENTRANTS;
use super::mix::Mix;
use crate::row::Against::{Best, One};
use crate::row::Target::Also;
use crate::row::{Figure, Load, Row, Target};

const SAME_CPU: &[Target] = &[Also(Figure::Cpu, 0.95, Best)];

#[rustfmt::skip]
pub fn rows() -> Vec<Row> {
    vec![
        row("tail-500us", computing(0.1, 500)).beat(2.5),
        row("tail-3ms", computing(0.02, 3000)).beat(10.0),
        row("tail-30ms", computing(0.002, 30_000)).beat(50.0),
        row("sync-driver", blocking(0.05, 2000)).beat(10.0).aim(&[Also(Figure::Cpu, 1.0, One("go"))]),
        row("rare-block", blocking(0.002, 30_000)).beat(50.0),
        row("batch", Mix { batch: 16, slice: 5000, ..Mix::at(2000) }).beat(100.0),
        row("light", Mix::at(1000)).beat(0.95).aim(SAME_CPU),
        row("steady", Mix { short: 20, ..Mix::at(20_000) }).beat(0.95).aim(SAME_CPU),
        row("busy", Mix { short: 20, ..Mix::at(32_000) }).beat(0.95).aim(SAME_CPU),
        row("fan-out", Mix { short: 50, children: 4, ..Mix::at(3000) }).beat(0.95).aim(SAME_CPU),
        row("tail-http", Mix { http: true, ..computing(0.02, 3000) }).beat(10.0),
    ].into_iter().map(sparing_the_long_work).collect()
}

/// A row for a mix, without targets.
pub fn row(name: impl Into<String>, mix: Mix) -> Row {
    let workload = if mix.http { "http-service" } else { "service" };
    let row = Row::new(workload, "µs", mix.to_string()).named(name);
    let row = row.under(Load::Open(mix)).reporting(Figure::Tail);
    Row {
        holds_threads: mix.share > 0.0 || mix.batch > 0,
        ..row.among(ENTRANTS).limit(20)
    }
}

/// 10,000 requests a second, of which a share compute for so many microseconds.
pub fn computing(share: f64, compute: u64) -> Mix {
    Mix {
        share,
        compute,
        ..Mix::at(10_000)
    }
}

fn blocking(share: f64, block: u64) -> Mix {
    Mix {
        share,
        block,
        ..Mix::at(10_000)
    }
}

/// Adds the targets that stop a runtime from winning by starving the long work.
fn sparing_the_long_work(row: Row) -> Row {
    match row.load {
        Load::Open(mix) if mix.share > 0.0 => row.aim(&[Also(Figure::LongTail, 0.5, Best)]),
        Load::Open(mix) if mix.batch > 0 => row.aim(&[Also(Figure::Batch, 0.9, Best)]),
        _ => row,
    }
}
