//! The tables, in Markdown that also lines up in a terminal.

use std::fmt;

use crate::row::Against;
use crate::run::Outcome;
use crate::score::{Entry, Standing, Verdict, geometric_mean};

/// The geometric means that gosched aims for over the core rows.
const MEAN_TARGETS: [(Against, &str, f64); 2] = [
    (Against::Best, "the best rival on each row", 2.0),
    (Against::One("tokio"), "tokio", 4.0),
];

/// Lines of cells, the first being the headings.
pub struct Table(Vec<Vec<String>>);

impl Table {
    pub fn new(headings: &[&str], lines: impl IntoIterator<Item = Vec<String>>) -> Self {
        let headings = headings.iter().map(|&heading| heading.to_owned()).collect();
        Self([headings].into_iter().chain(lines).collect())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column| {
            let cells = self.0.iter().filter_map(|line| line.get(column));
            cells
                .map(|cell: &String| cell.chars().count())
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.0[0].len()).map(width).collect();
        let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
        for line in [&self.0[0], &rule].into_iter().chain(&self.0[1..]) {
            for (column, width) in widths.iter().enumerate() {
                write!(
                    f,
                    "| {:width$} ",
                    line.get(column).map_or("", String::as_str)
                )?;
            }
            writeln!(f, "|")?;
        }
        Ok(())
    }
}

/// Three significant digits, or a whole number.
pub fn number(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0]
        .iter()
        .filter(|&&bound| value < bound)
        .count();
    format!("{value:.decimals$}")
}

fn figure(standing: &Standing, entry: &Entry) -> String {
    match (entry.medians(standing.row.figure), entry.setback()) {
        (Some(medians), _) if entry.runs.len() == 1 => number(medians.value),
        (Some(medians), _) => format!("{} ±{:.0}%", number(medians.value), medians.spread * 100.0),
        (_, Some(Outcome::OutOfTime)) => format!("not done in {} s", standing.limit.as_secs()),
        (_, Some(Outcome::Unsupported)) => "unsupported".to_owned(),
        _ => "failed".to_owned(),
    }
}

/// Every entrant on one row, with what it used.
pub fn details(standing: &Standing) -> Table {
    let line = |entry: &Entry| {
        let mut line = vec![entry.entrant.name.to_owned(), figure(standing, entry)];
        if let Some(used) = entry.medians(standing.row.figure) {
            line.extend([used.cpu * 1e3, used.memory / f64::from(1 << 20)].map(number));
            line.push(format!("{:.0}", used.threads));
        }
        line
    };
    let headings = [
        &standing.row.name,
        standing.row.unit,
        "CPU ms",
        "Peak MiB",
        "Peak threads",
    ];
    Table::new(&headings, standing.entries.iter().map(line))
}

/// One line a row: the figures, the targets, and whether they were met.
pub fn summary<'a>(rows: impl IntoIterator<Item = &'a Standing<'a>>, all: &[Standing]) -> Table {
    let line = |standing: &Standing| {
        let mut line = vec![standing.row.name.clone(), standing.row.unit.to_owned()];
        line.extend(["gosched", "tokio", "go"].map(|name| {
            standing
                .entry(name)
                .map(|entry| figure(standing, entry))
                .unwrap_or_default()
        }));
        let other = standing.best(|name| !["tokio", "go"].contains(&name));
        let named = |entry: &Entry| format!("{} {}", entry.entrant.name, figure(standing, entry));
        line.push(other.map(named).unwrap_or_default());

        let verdicts = standing.verdicts(all);
        let listed = |part: fn(&Verdict) -> &str| {
            let parts = verdicts.iter().map(part).filter(|part| !part.is_empty());
            parts.collect::<Vec<_>>().join(", ")
        };
        line.extend([
            listed(|verdict| &verdict.result),
            listed(|verdict| &verdict.target),
        ]);
        line.push(match met(&verdicts) {
            Some(true) => "yes".to_owned(),
            Some(false) => "NO".to_owned(),
            None => String::new(),
        });
        line
    };
    let headings = [
        "Row",
        "Unit",
        "gosched",
        "tokio",
        "Go",
        "Best other",
        "Ratio",
        "Target",
        "Met",
    ];
    Table::new(&headings, rows.into_iter().map(line))
}

/// One miss is a miss; otherwise every target must have been judged.
pub fn met(verdicts: &[Verdict]) -> Option<bool> {
    if verdicts.iter().any(|verdict| verdict.met == Some(false)) {
        return Some(false);
    }
    verdicts
        .iter()
        .all(|verdict| verdict.met.is_some())
        .then_some(true)
}

/// The geometric means and the count of targets met, as a list.
pub fn totals(all: &[Standing]) -> String {
    let mut totals = String::new();
    for (against, whom, target) in MEAN_TARGETS {
        if let Some(mean) = geometric_mean(all, against) {
            totals += &format!(
                "- Geometric mean of the ten core rows: {mean:.2}× {whom} (target {target}×).\n"
            );
        }
    }
    let judged: Vec<_> = all
        .iter()
        .filter_map(|standing| met(&standing.verdicts(all)))
        .collect();
    let hits = judged.iter().filter(|&&met| met).count();
    totals
        + &format!(
            "- Rows that meet their target: {hits} of {}.\n",
            judged.len()
        )
}
