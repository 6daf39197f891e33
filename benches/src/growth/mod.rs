//! The growth check: whether an operation's time and memory grow faster than its work.

mod catalog;

use anyhow::Result;

use crate::catalog::Section;
use crate::row::Row;
use crate::run::Runner;
use crate::score::{Entry, Medians};
use crate::table::{Table, number};

pub static SECTION: Section = Section {
    name: "growth",
    title: "Growth",
    rows: catalog::rows,
};

/// A small size, the usual one, and ten times it.
const SCALES: [f64; 3] = [0.1, 1.0, 10.0];
/// How much dearer a unit may get at each step. Quadratic time makes it 10 times dearer, and
/// falling out of a cache about twice.
const TIME_ALLOWANCE: f64 = 3.0;
/// The same for memory. A table that doubles may be full at one size and half empty at the next.
const MEMORY_ALLOWANCE: f64 = 2.0;
/// So few bytes are threads' stacks and the allocator's slack, whatever the work.
const MEMORY_NOISE: f64 = (1 << 20) as f64;

/// One operation's entries at each of the sizes.
pub struct Growth<'a> {
    row: &'a Row,
    sizes: Vec<(u64, Vec<Entry>)>,
}

/// What one entrant spent at one size.
#[derive(Clone, Copy)]
struct Cost {
    units: f64,
    time_each: f64,
    memory: f64,
}

impl<'a> Growth<'a> {
    pub fn measure(runner: &Runner, row: &'a Row, place: &str) -> Result<Self> {
        let at = |scale| {
            let runner = runner.scaled(scale);
            Ok((runner.size(row), runner.race(&SECTION, row, place)?))
        };
        let sizes = SCALES.into_iter().map(at).collect::<Result<_>>()?;
        Ok(Self { row, sizes })
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.sizes.iter().flat_map(|(_, entries)| entries)
    }

    /// `None` unless the entrant finished at every size.
    fn costs(&self, name: &str) -> Option<Vec<Cost>> {
        let cost = |(units, entries): &(u64, Vec<Entry>)| {
            let entry = entries.iter().find(|entry| entry.entrant.name == name)?;
            let Medians { value, grown, .. } = entry.medians(self.row.figure)?;
            Some(Cost {
                units: *units as f64,
                time_each: value,
                memory: grown,
            })
        };
        self.sizes.iter().map(cost).collect()
    }

    fn line(&self, name: &str) -> Vec<String> {
        let mut line = vec![self.row.name.clone(), name.to_owned()];
        line.push(self.sizes[1].0.to_string());
        let Some(costs) = self.costs(name) else {
            line.extend(["", "", "", "did not finish"].map(String::from));
            return line;
        };
        let each = |figure: &dyn Fn(usize) -> f64| {
            let figures: Vec<_> = (0..costs.len()).map(figure).map(number).collect();
            figures.join(", ")
        };
        let nanos = if self.row.unit == "µs" { 1e3 } else { 1.0 };
        let against =
            |tokio: Vec<Cost>| each(&|size| tokio[size].time_each / costs[size].time_each);
        line.extend([
            each(&|size| costs[size].time_each * nanos),
            each(&|size| costs[size].memory / costs[size].units),
            self.costs("tokio").map(against).unwrap_or_default(),
            excess(&costs).unwrap_or("no").to_owned(),
        ]);
        line
    }
}

/// What grows faster than the work, if anything does.
fn excess(costs: &[Cost]) -> Option<&'static str> {
    let steps = || costs.iter().zip(&costs[1..]);
    let time = steps().any(|(less, more)| more.time_each > less.time_each * TIME_ALLOWANCE);
    let memory = steps().any(|(less, more)| {
        more.memory > less.memory.max(MEMORY_NOISE) * more.units / less.units * MEMORY_ALLOWANCE
    });
    match (time, memory) {
        (true, true) => Some("TIME, MEMORY"),
        (true, false) => Some("TIME"),
        (false, true) => Some("MEMORY"),
        (false, false) => None,
    }
}

/// One line for each operation and each of gosched's two interfaces.
pub fn table(all: &[Growth]) -> Table {
    let lines = all.iter().flat_map(|growth| {
        let names = growth.sizes[0].1.iter().map(|entry| entry.entrant.name);
        names
            .filter(|&name| name != "tokio")
            .map(|name| growth.line(name))
    });
    let headings = [
        "Operation",
        "Entrant",
        "Usual n",
        "ns each",
        "Bytes each",
        "Times tokio's speed",
        "Outgrows the work",
    ];
    Table::new(&headings, lines)
}

/// The section of the benchmark page.
pub fn page(all: &[Growth]) -> String {
    let works = all.iter().map(|Growth { row, .. }| row.caption());
    format!(
        "\n## {}\n\n\
         Each cell has three figures: at a tenth of the usual n, at the usual n, and at ten times it. \
         Time and memory include setting up the crowd, \
         the same way for every entrant. Bytes are the rise in peak resident memory, divided by n. \
         An operation outgrows its work if, from one size to the next, each unit takes over \
         {TIME_ALLOWANCE} times the time or {MEMORY_ALLOWANCE} times the memory. Quadratic growth would \
         give 10; caches and tables that double give less.\n\n{}\n{}",
        SECTION.title,
        table(all),
        works.collect::<String>(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(time_each: fn(f64) -> f64, memory: fn(f64) -> f64) -> Option<&'static str> {
        excess(&[1e3, 1e4, 1e5].map(|units| Cost {
            units,
            time_each: time_each(units),
            memory: memory(units),
        }))
    }

    #[test]
    fn flags_quadratic_growth_and_nothing_slower() {
        assert_eq!(judge(|_| 50.0, |n| 200.0 * n), None);
        assert_eq!(judge(f64::ln, |_| 0.0), None);
        assert_eq!(judge(|n| n, |n| 200.0 * n), Some("TIME"));
        assert_eq!(judge(|_| 50.0, |n| n * n / 100.0), Some("MEMORY"));
    }
}
