//! The tables, in Markdown that also lines up in a terminal.

use std::fmt;

use crate::row::Against;
use crate::run::Outcome;
use crate::score::{Entry, Standing, Verdict, geometric_mean};
use crate::services;

/// The geometric means that gosched aims for over the core rows.
const MEAN_TARGETS: [(Against, &str, f64); 2] = [
    (Against::Best, "the best rival on each row", 2.5),
    (Against::One("tokio"), "tokio", 4.0),
];

/// Lines of cells, the first being the headings.
pub struct Table {
    lines: Vec<Vec<String>>,
    note: Option<&'static str>,
}

impl Table {
    pub fn new(headings: &[&str], lines: impl IntoIterator<Item = Vec<String>>) -> Self {
        let headings = headings.iter().map(|&heading| heading.to_owned()).collect();
        Self {
            lines: [headings].into_iter().chain(lines).collect(),
            note: None,
        }
    }

    /// Adds a sentence below it.
    pub fn noting(self, note: Option<&'static str>) -> Self {
        Self { note, ..self }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column| {
            let cells = self.lines.iter().filter_map(|line| line.get(column));
            cells
                .map(|cell: &String| cell.chars().count())
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.lines[0].len()).map(width).collect();
        let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
        for line in [&self.lines[0], &rule].into_iter().chain(&self.lines[1..]) {
            for (column, width) in widths.iter().enumerate() {
                write!(
                    f,
                    "| {:width$} ",
                    line.get(column).map_or("", String::as_str)
                )?;
            }
            writeln!(f, "|")?;
        }
        self.note.map_or(Ok(()), |note| writeln!(f, "\n{note}"))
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

/// The entry's median and spread, or why it has none.
pub fn figure(standing: &Standing, entry: &Entry) -> String {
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
    if standing.row.is_service() {
        return services::table::details(standing);
    }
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

/// The tables that sum up these rows.
pub fn summary(rows: &[Standing], all: &[Standing]) -> String {
    let (served, others): (Vec<_>, Vec<_>) =
        rows.iter().partition(|standing| standing.row.is_service());
    let mut tables = Vec::new();
    if !served.is_empty() {
        tables.push(services::table::tails(&served).to_string());
    }
    let aiming: Vec<_> = served
        .into_iter()
        .filter(|standing| !standing.row.targets.is_empty())
        .collect();
    if !aiming.is_empty() {
        tables.push(services::table::verdicts(&aiming).to_string());
    }
    tables.extend(services::capacity::table(rows).map(|table| table.to_string()));
    if !others.is_empty() {
        tables.push(overview(&others, all).to_string());
    }
    tables.join("\n")
}

/// One line a row: the figures, the targets, and whether they were met.
fn overview(rows: &[&Standing], all: &[Standing]) -> Table {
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
        line.extend([
            listed(&verdicts, |verdict| &verdict.result),
            listed(&verdicts, |verdict| &verdict.target),
            yes_or_no(met(&verdicts)),
        ]);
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
    Table::new(&headings, rows.iter().copied().map(line))
}

/// One part of each verdict, in one cell.
pub fn listed(verdicts: &[Verdict], part: fn(&Verdict) -> &str) -> String {
    let parts = verdicts.iter().map(part).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(", ")
}

/// The cell that says whether a target was met.
pub fn yes_or_no(met: Option<bool>) -> String {
    met.map_or("", |met| if met { "yes" } else { "NO" })
        .to_owned()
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
    if judged.is_empty() {
        return totals;
    }
    totals
        + &format!(
            "- Rows that meet their target: {hits} of {}.\n",
            judged.len()
        )
}
