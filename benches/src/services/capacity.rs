//! The capacity sweep: the highest rate at which short requests stay fast beside long ones.

use super::catalog::{computing, row};
use super::mix::Mix;
use super::{ENTRANTS, SUBJECTS};
use crate::catalog::CAPACITY;
use crate::row::{Figure, Load, Row};
use crate::score::Standing;
use crate::table::{Table, yes_or_no};

/// The p99 to stay under, in microseconds.
pub const BOUND: f64 = 1000.0;
/// About 70% of what two cores can serve.
const TARGET: u64 = 12_000;
const RATES: [u64; 10] = [
    500, 1000, 2000, 4000, 6000, 8000, 10_000, 12_000, 14_000, 16_000,
];

/// The mix of `tail-3ms` at each rate.
pub fn rows() -> Vec<Row> {
    let mix = computing(0.02, 3000);
    let at = |rate| row(format!("capacity-{rate}"), Mix { rate, ..mix });
    RATES.map(at).into()
}

/// An entrant's short p99 at each rate of the sweep that ran, or `None` where it did not finish.
pub fn curve(all: &[Standing], name: &str) -> Vec<(u64, Option<f64>)> {
    let point = |standing: &Standing| match standing.row.load {
        Load::Open(mix) if standing.section.name == CAPACITY => {
            let medians = standing.entry(name)?.medians(Figure::Tail);
            Some((mix.rate, medians.map(|medians| medians.value)))
        }
        _ => None,
    };
    all.iter().filter_map(point).collect()
}

fn capacity(curve: &[(u64, Option<f64>)]) -> Option<u64> {
    let held = curve
        .iter()
        .filter(|(_, tail)| tail.is_some_and(|tail| tail < BOUND));
    held.map(|&(rate, _)| rate).max()
}

/// Each entrant's capacity, if the whole sweep ran.
pub fn table(all: &[Standing]) -> Option<Table> {
    let line = |&name: &&str| {
        let curve = curve(all, name);
        if curve.len() != RATES.len() {
            return None;
        }
        let capacity = capacity(&curve);
        let shown = capacity.map_or(format!("under {}", RATES[0]), |rate| rate.to_string());
        let mut line = vec![name.to_owned(), shown];
        if SUBJECTS.contains(&name) {
            line.extend([
                TARGET.to_string(),
                yes_or_no(Some(capacity >= Some(TARGET))),
            ]);
        }
        Some(line)
    };
    let lines: Vec<_> = ENTRANTS.iter().filter_map(line).collect();
    let headings = [
        "Entrant",
        "Highest rate with p99 under 1 ms",
        "Target",
        "Met",
    ];
    (!lines.is_empty()).then(|| Table::new(&headings, lines))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capacity_is_the_highest_rate_under_the_bound() {
        let curve = [
            (1, Some(200.0)),
            (2, Some(999.0)),
            (3, Some(1000.0)),
            (4, None),
        ];
        assert_eq!(capacity(&curve), Some(2));
        assert_eq!(capacity(&curve[2..]), None);
    }
}
