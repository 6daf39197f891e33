//! `docs/benchmarks.md`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs, thread};

use anyhow::Result;

use crate::catalog::CORE;
use crate::chart;
use crate::entrant::{HOME, version_of};
use crate::growth::{self, Growth};
use crate::instructions::COUNTER;
use crate::options::Options;
use crate::record;
use crate::row::Against;
use crate::score::Standing;
use crate::services;
use crate::table::{self, Table};

const CHART: &str = "benchmarks.svg";
const LATENCY_CHART: &str = "latency.svg";
const CRATES: [&str; 8] = [
    "tokio",
    "tokio-util",
    "smol",
    "async-executor",
    "kanal",
    "crossfire",
    "rayon",
    "hyper",
];

/// Writes the page and its charts into `directory`.
pub fn write(
    directory: &Path,
    options: &Options,
    all: &[Standing],
    growths: &[Growth],
) -> Result<()> {
    let core: Vec<_> = all
        .iter()
        .filter(|standing| standing.section.name == CORE)
        .collect();
    fs::create_dir_all(directory)?;
    fs::write(directory.join(CHART), chart::draw(&core))?;
    let mut charts = String::new();
    if let Some(image) = services::chart::draw(all) {
        fs::write(directory.join(LATENCY_CHART), image)?;
        writeln!(
            charts,
            "![The short requests' p99 latency against load]({LATENCY_CHART})\n"
        )?;
    }
    writeln!(
        charts,
        "![gosched against tokio and against the best rival on each core row]({CHART})"
    )?;
    fs::write(
        directory.join("benchmarks.md"),
        page(options, &charts, all, growths)?,
    )?;
    Ok(())
}

fn page(options: &Options, charts: &str, all: &[Standing], growths: &[Growth]) -> Result<String> {
    let mut page = format!(
        "# Benchmarks\n\n\
         This command measures every figure here and writes the page. [{record}]({record}) has each run, and \
         [benches/README.md](../benches/README.md) lists its options.\n\n\
         ```sh\ncargo run --release --manifest-path benches/Cargo.toml -- --docs\n```\n\n\
         {charts}\n{}\n\
         Lower is better, except for requests or slices a second. A ratio says how many times better gosched \
         is than the rival it names, so one below 1 is a loss.\n",
        table::totals(all),
        record = record::FILE,
    );

    for rows in all.chunk_by(|a, b| a.section.name == b.section.name) {
        writeln!(
            page,
            "\n## {}\n\n{}",
            rows[0].section.title,
            table::summary(rows, all)
        )?;
        page.extend(rows.iter().map(|standing| standing.row.caption()));
        writeln!(
            page,
            "\n<details><summary>Every entrant, with CPU time, memory and threads</summary>\n"
        )?;
        for standing in rows {
            writeln!(page, "{}", table::details(standing))?;
        }
        writeln!(page, "</details>")?;
    }

    if !growths.is_empty() {
        page += &growth::page(growths);
    }

    let losses: Vec<_> = all
        .iter()
        .filter_map(|standing| loss(standing, all))
        .collect();
    writeln!(page, "\n## Losses\n")?;
    if losses.is_empty() {
        writeln!(
            page,
            "No rival beat gosched on these rows, and it missed no target.\n"
        )?;
    } else {
        writeln!(
            page,
            "Every row where a rival is ahead or a target is missed.\n"
        )?;
        writeln!(
            page,
            "{}",
            Table::new(&["Row", "Rival ahead", "Targets missed"], losses)
        )?;
    }
    writeln!(
        page,
        "## Hardware and versions\n\n{}",
        setting(options, all, growths)?
    )?;
    Ok(page + include_str!("method.md"))
}

fn loss(standing: &Standing, all: &[Standing]) -> Option<Vec<String>> {
    let ahead = match standing.advantage(Against::Best) {
        Some((ratio, rival)) if ratio < 1.0 => format!("{rival}, by {:.2}×", ratio.recip()),
        _ => String::new(),
    };
    let missed: Vec<_> = standing
        .verdicts(all)
        .into_iter()
        .filter(|verdict| verdict.met == Some(false))
        .map(|verdict| format!("{} (got {})", verdict.target, verdict.result))
        .collect();
    if let Some(gosched) = standing.entry("gosched")
        && gosched.setback().is_some()
    {
        return Some(vec![
            standing.row.name.clone(),
            "gosched did not finish".to_owned(),
            missed.join("; "),
        ]);
    }
    let lost = !ahead.is_empty() || !missed.is_empty();
    lost.then(|| vec![standing.row.name.clone(), ahead, missed.join("; ")])
}

fn setting(options: &Options, all: &[Standing], growths: &[Growth]) -> Result<Table> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let model = model.map_or(env::consts::ARCH, |(_, model)| model);
    let machine = if processors.contains(" hypervisor") {
        ", in a virtual machine"
    } else {
        ""
    };
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let kernel: String = kernel
        .chars()
        .take_while(|&c| c.is_ascii_digit() || c == '.')
        .collect();

    let lock = fs::read_to_string(Path::new(HOME).join("Cargo.lock"))?;
    let crates = CRATES.iter().filter_map(|name| {
        let (_, rest) = lock.split_once(&format!("name = \"{name}\"\nversion = \""))?;
        Some(format!("{name} {}", rest.split('"').next()?))
    });
    let compilers = [
        version_of("rustc", "--version"),
        version_of("go", "version"),
    ];
    let Options { workers, scale, .. } = options;
    let entries = (all.iter().flat_map(|standing| &standing.entries))
        .chain(growths.iter().flat_map(Growth::entries));
    let finished = entries.filter(|entry| entry.setback().is_none());
    let counts: BTreeSet<_> = finished.map(|entry| entry.runs.len()).collect();
    let runs = Vec::from_iter(counts.iter().map(usize::to_string)).join(" or ");
    let lines = [
        [
            "CPU".into(),
            format!(
                "{model}, {} usable{machine}",
                thread::available_parallelism()?
            ),
        ],
        ["Kernel".into(), format!("Linux {kernel}")],
        [
            "Compilers".into(),
            compilers
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("; "),
        ],
        ["Crates".into(), crates.collect::<Vec<_>>().join(", ")],
        [
            "Instruction counter".into(),
            COUNTER.map_or("none".into(), |counter| format!("`{}`", counter.words())),
        ],
        [
            "Settings".into(),
            format!("workers {}, runs {runs}, scale {scale}", workers[0]),
        ],
    ];
    Ok(Table::new(&["Part", "Used"], lines.map(Vec::from)))
}
