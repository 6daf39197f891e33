//! From runs to medians, ratios and verdicts.

use std::time::Duration;

use crate::catalog::{CORE, Section};
use crate::entrant::{Entrant, Role};
use crate::row::{Against, Figure, Row, Target};
use crate::run::{Outcome, Sample};
use crate::services::SUBJECTS;

/// The medians of one entrant's runs on one row.
#[derive(Clone, Copy, Debug)]
pub struct Medians {
    pub value: f64,
    /// Half the range of the values, as a fraction of their median.
    pub spread: f64,
    pub cpu: f64,
    pub memory: f64,
    pub grown: f64,
    pub threads: f64,
}

/// How one entrant did on one row. Its runs stop at the first that does not finish.
#[derive(Clone)]
pub struct Entry {
    pub entrant: &'static Entrant,
    pub runs: Vec<Outcome>,
}

/// How everyone who took part did on one row.
pub struct Standing<'a> {
    pub section: &'static Section,
    pub row: &'a Row,
    pub limit: Duration,
    pub entries: Vec<Entry>,
}

/// A target, and how gosched did against it.
pub struct Verdict {
    pub target: String,
    pub result: String,
    /// `None` when there is no target, or nothing to compare with.
    pub met: Option<bool>,
}

impl Entry {
    /// The run that did not finish, if any.
    pub fn setback(&self) -> Option<&Outcome> {
        self.runs
            .last()
            .filter(|run| !matches!(run, Outcome::Finished(_)))
    }

    /// Whether any of its runs had a client without real-time priority.
    pub fn lacked_priority(&self) -> bool {
        let refused = |run: &Outcome| matches!(run, Outcome::Finished(run) if run.priority_refused);
        self.runs.iter().any(refused)
    }

    /// Its figure, turned so that lower is better.
    fn cost(&self, figure: Figure) -> Option<f64> {
        let value = self.medians(figure)?.value;
        Some(match figure {
            Figure::Rate | Figure::Batch => value.recip(),
            _ => value,
        })
    }

    /// `None` unless every run finished.
    pub fn medians(&self, figure: Figure) -> Option<Medians> {
        let finished = |run: &Outcome| match run {
            Outcome::Finished(sample) => Some(*sample),
            _ => None,
        };
        let samples = self.runs.iter().map(finished).collect::<Option<Vec<_>>>()?;
        let sorted = |field: fn(&Sample) -> f64| {
            let mut numbers: Vec<_> = samples.iter().map(field).collect();
            numbers.sort_by(f64::total_cmp);
            numbers
        };
        let median =
            |sorted: &[f64]| sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]);
        let values = sorted(match figure {
            Figure::Cost | Figure::Rate => |run| run.value,
            Figure::Tail => |run| run.tail,
            Figure::CpuPerRequest => |run| run.cpu * 1e6 / run.requests,
            Figure::Cpu => |run| run.cpu,
            Figure::LongTail => |run| run.long_tail,
            Figure::Batch => |run| run.batch,
        });
        let (range, value) = (values.last()? - values[0], median(&values));
        Some(Medians {
            value,
            spread: if value > 0.0 {
                range / 2.0 / value
            } else {
                0.0
            },
            cpu: median(&sorted(|run| run.cpu)),
            memory: median(&sorted(|run| run.memory)),
            grown: median(&sorted(|run| run.grown)),
            threads: median(&sorted(|run| run.threads)),
        })
    }
}

impl Standing<'_> {
    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.entrant.name == name)
    }

    fn subject(&self) -> Option<&Entry> {
        self.entries
            .iter()
            .find(|entry| entry.entrant.role == Role::Subject)
    }

    fn medians(&self, entry: Option<&Entry>) -> Option<Medians> {
        entry?.medians(self.row.figure)
    }

    /// The best of the rivals whose names pass the test. One that did not finish comes last.
    pub fn best(&self, among: impl Fn(&str) -> bool) -> Option<&Entry> {
        self.best_at(self.row.figure, among)
    }

    fn best_at(&self, figure: Figure, among: impl Fn(&str) -> bool) -> Option<&Entry> {
        let cost = |entry: &Entry| entry.cost(figure).unwrap_or(f64::INFINITY);
        self.entries
            .iter()
            .filter(|entry| entry.entrant.role == Role::Rival && among(entry.entrant.name))
            .min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }

    /// How many times better gosched is than a rival, and who that is.
    pub fn advantage(&self, against: Against) -> Option<(f64, &'static str)> {
        self.lead(self.subject()?, self.row.figure, against)
    }

    /// The same for any entry and figure.
    fn lead(&self, ours: &Entry, figure: Figure, against: Against) -> Option<(f64, &'static str)> {
        let rival = self.best_at(figure, |name| match against {
            Against::Best => true,
            Against::BestRust => name != "go",
            Against::One(one) => name == one,
        })?;
        let ratio = rival.cost(figure)? / ours.cost(figure)?;
        ratio.is_finite().then_some((ratio, rival.entrant.name))
    }

    /// The verdicts on gosched and, on a service row, on the drop-in.
    pub fn verdicts(&self, all: &[Standing]) -> Vec<Verdict> {
        let [native, drop_in] = SUBJECTS;
        let mut verdicts = self.verdicts_on(native, all);
        if self.row.is_service() && self.entry(drop_in).is_some() {
            let named = |verdict: Verdict| Verdict {
                target: format!("{drop_in}: {}", verdict.target),
                ..verdict
            };
            verdicts.extend(self.verdicts_on(drop_in, all).into_iter().map(named));
        }
        verdicts
    }

    /// One verdict for each target; for a row without any, the ratio to the best rival.
    pub fn verdicts_on(&self, name: &str, all: &[Standing]) -> Vec<Verdict> {
        let entry = self.entry(name);
        if self.row.targets.is_empty() {
            let lead = entry.and_then(|entry| self.lead(entry, self.row.figure, Against::Best));
            return vec![Verdict {
                target: "none".to_owned(),
                result: lead.map(times).unwrap_or_default(),
                met: None,
            }];
        }
        let verdict = |&target| {
            let (result, met) = match entry.and_then(Entry::setback) {
                Some(_) => Some(("no result".to_owned(), false)),
                None => entry.and_then(|entry| self.judge(entry, target, all)),
            }
            .unzip();
            Verdict {
                target: describe(target),
                result: result.unwrap_or_default(),
                met,
            }
        };
        self.row.targets.iter().map(verdict).collect()
    }

    fn judge(&self, entry: &Entry, target: Target, all: &[Standing]) -> Option<(String, bool)> {
        let ours = entry.medians(self.row.figure)?;
        let within = |ratio: f64, most| (format!("{:+.0}%", (ratio - 1.0) * 100.0), ratio <= most);
        Some(match target {
            Target::Times(least, against) => {
                let advantage = self.lead(entry, self.row.figure, against)?;
                (times(advantage), advantage.0 >= least)
            }
            Target::Also(figure, least, against) => {
                let advantage = self.lead(entry, figure, against)?;
                (
                    format!("{} {}", figure.label(), times(advantage)),
                    advantage.0 >= least,
                )
            }
            Target::CpuWithin(most) => {
                within(ours.cpu / self.medians(self.entry("tokio"))?.cpu, most)
            }
            Target::Near(most, name) => {
                let other = all.iter().find(|other| other.row.name == name)?;
                within(ours.value / other.medians(other.subject())?.value, most)
            }
            Target::AtMost(most) => (format!("{:.1}", ours.value), ours.value <= most),
        })
    }
}

fn times((ratio, rival): (f64, &str)) -> String {
    format!("{ratio:.2}× {rival}")
}

fn describe(target: Target) -> String {
    let percent = |most: f64| ((most - 1.0) * 100.0).round();
    match target {
        Target::Times(least, against) => {
            let whom = match against {
                Against::Best => "best",
                Against::BestRust => "best in Rust",
                Against::One(name) => name,
            };
            format!("{}× {whom}", (least * 100.0).round() / 100.0)
        }
        Target::Also(figure, least, against) => {
            format!(
                "{} {}",
                figure.label(),
                describe(Target::Times(least, against))
            )
        }
        Target::CpuWithin(most) => format!("tokio's CPU +{}%", percent(most)),
        Target::Near(most, name) => format!("{name} +{}%", percent(most)),
        Target::AtMost(most) => format!("at most {most}"),
    }
}

/// gosched's mean advantage over the core rows, if every one of them has a ratio.
pub fn geometric_mean(all: &[Standing], against: Against) -> Option<f64> {
    let core: Vec<_> = all
        .iter()
        .filter(|standing| standing.section.name == CORE)
        .collect();
    if core.len() != (core.first()?.section.rows)().len() {
        return None;
    }
    let logarithms = core
        .iter()
        .map(|standing| Some(standing.advantage(against)?.0.ln()));
    Some((logarithms.sum::<Option<f64>>()? / core.len() as f64).exp())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::SECTIONS;
    use crate::entrant::ENTRANTS;

    fn entry(name: &str, values: &[f64]) -> Entry {
        let run = |&value| {
            Outcome::Finished(Sample {
                value,
                ..Sample::default()
            })
        };
        Entry {
            entrant: ENTRANTS
                .iter()
                .find(|entrant| entrant.name == name)
                .unwrap(),
            runs: values.iter().map(run).collect(),
        }
    }

    fn out_of_time(name: &str) -> Entry {
        let mut entry = entry(name, &[1.0]);
        entry.runs.push(Outcome::OutOfTime);
        entry
    }

    fn standing(row: &Row, entries: Vec<Entry>) -> Standing<'_> {
        Standing {
            section: SECTIONS
                .iter()
                .find(|section| section.name == CORE)
                .unwrap(),
            row,
            limit: row.limit,
            entries,
        }
    }

    #[test]
    fn reports_the_median_and_half_the_range() {
        let medians = entry("go", &[12.0, 8.0, 10.0])
            .medians(Figure::Cost)
            .unwrap();
        assert_eq!((medians.value, medians.spread), (10.0, 0.2));
    }

    #[test]
    fn the_best_rival_is_one_that_finished() {
        let row = Row::new("row", "ns", "").beat(2.0);
        let entries = vec![
            entry("gosched", &[10.0]),
            entry("tokio", &[50.0]),
            entry("go", &[15.0]),
            entry("tokio-offload", &[5.0]),
            out_of_time("smol"),
        ];
        let standing = standing(&row, entries);
        assert_eq!(standing.advantage(Against::Best), Some((1.5, "go")));
        assert_eq!(standing.advantage(Against::BestRust), Some((5.0, "tokio")));
        assert_eq!(standing.verdicts(&[])[0].met, Some(false));
    }

    #[test]
    fn a_higher_rate_is_better() {
        let row = Row::new("row", "requests/s", "")
            .reporting(Figure::Rate)
            .beat(2.0);
        let entries = vec![
            entry("gosched", &[8.0]),
            entry("tokio", &[4.0]),
            entry("go", &[1.0]),
        ];
        let standing = standing(&row, entries);
        assert_eq!(standing.advantage(Against::Best), Some((2.0, "tokio")));
        assert_eq!(standing.verdicts(&[])[0].met, Some(true));
    }

    #[test]
    fn gosched_misses_a_row_that_it_does_not_finish() {
        let row = Row::new("row", "ns", "").beat(1.0);
        let standing = standing(&row, vec![out_of_time("gosched"), entry("go", &[9.0])]);
        assert_eq!(standing.verdicts(&[])[0].met, Some(false));
    }

    #[test]
    fn a_service_row_judges_the_drop_in_and_the_long_requests_too() {
        let row = crate::services::catalog::rows().swap_remove(1);
        let tails = |name, tail, long_tail| Entry {
            runs: vec![Outcome::Finished(Sample {
                tail,
                long_tail,
                ..Sample::default()
            })],
            ..entry(name, &[])
        };
        let entries = vec![
            tails("gosched", 100.0, 9000.0),
            tails("drop-in", 900.0, 7000.0),
            tails("tokio", 5000.0, 6000.0),
            tails("go", 6000.0, 4000.0),
        ];
        let verdicts = standing(&row, entries).verdicts(&[]);
        let met: Vec<_> = verdicts
            .iter()
            .map(|verdict| verdict.met.unwrap())
            .collect();
        assert_eq!(met, [true, false, false, true]);
    }

    #[test]
    fn the_mean_needs_every_core_row() {
        let row = Row::new("row", "ns", "");
        let ahead = |by| standing(&row, vec![entry("gosched", &[1.0]), entry("go", &[by])]);
        let all: Vec<_> = [2.0, 8.0].repeat(5).into_iter().map(ahead).collect();
        assert!((geometric_mean(&all, Against::Best).unwrap() - 4.0).abs() < 1e-9);
        assert_eq!(geometric_mean(&all[1..], Against::Best), None);
    }
}
