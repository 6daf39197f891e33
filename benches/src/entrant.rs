//! The programs that compete, and how to build them.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::row::{Load, Row};

/// The `benches` directory.
pub const HOME: &str = env!("CARGO_MANIFEST_DIR");

/// What an entrant's figures are for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// gosched, which the targets are about.
    Subject,
    /// gosched is measured against it.
    Rival,
    /// Shown beside the others, but gosched is not measured against it.
    Reference,
}

/// One competitor.
#[derive(Debug, PartialEq)]
pub struct Entrant {
    pub name: &'static str,
    pub role: Role,
    /// Whether it moves blocking and computing to `spawn_blocking`.
    pub offloads: bool,
    program: Program,
    http_program: Option<Program>,
}

/// An executable, and where it comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    Cargo {
        /// The package's directory, under [`HOME`].
        directory: &'static str,
        binary: &'static str,
    },
    Go,
}

const fn cargo(directory: &'static str, binary: &'static str) -> Program {
    Program::Cargo { directory, binary }
}

const fn rival(name: &'static str, program: Program) -> Entrant {
    Entrant {
        name,
        role: Role::Rival,
        offloads: false,
        program,
        http_program: None,
    }
}

const TOKIO: Program = cargo("entrants/tokio", "tokio-entrant");
const TOKIO_HTTP: Program = cargo("entrants/tokio-http", "tokio-http-entrant");

pub static ENTRANTS: &[Entrant] = &[
    Entrant {
        role: Role::Subject,
        http_program: Some(cargo("entrants/gosched-http", "gosched-http-entrant")),
        ..rival("gosched", cargo("entrants/gosched", "gosched-entrant"))
    },
    Entrant {
        http_program: Some(TOKIO_HTTP),
        ..rival("tokio", TOKIO)
    },
    Entrant {
        http_program: Some(Program::Go),
        ..rival("go", Program::Go)
    },
    rival("smol", cargo("entrants/smol", "smol-entrant")),
    rival("smol-static", cargo("entrants/smol", "smol-static-entrant")),
    rival("kanal", cargo("entrants/kanal", "kanal-entrant")),
    rival(
        "crossfire",
        cargo("entrants/crossfire", "crossfire-entrant"),
    ),
    rival("rayon", cargo("entrants/rayon", "rayon-entrant")),
    Entrant {
        role: Role::Reference,
        offloads: true,
        http_program: Some(TOKIO_HTTP),
        ..rival("tokio-offload", TOKIO)
    },
    Entrant {
        role: Role::Reference,
        http_program: Some(cargo("drop-in/http", "drop-in-http-entrant")),
        ..rival("drop-in", cargo("drop-in", "drop-in-entrant"))
    },
];

impl Entrant {
    /// The program to run for a row. It may still turn the workload down.
    pub fn program(&self, row: &Row) -> Option<Program> {
        match row.load {
            _ if row
                .entrants
                .is_some_and(|names| !names.contains(&self.name)) =>
            {
                None
            }
            _ if self.offloads && !row.holds_threads => None,
            Load::Wrk { .. } => self.http_program,
            Load::Open(mix) if mix.http => self.http_program,
            _ => Some(self.program),
        }
    }
}

impl Program {
    /// Entrants share the driver's profile and target directory, so they sit beside it.
    pub fn path(self) -> Result<PathBuf> {
        let name = match self {
            Self::Cargo { binary, .. } => binary,
            Self::Go => "go-entrant",
        };
        Ok(env::current_exe()?.with_file_name(name))
    }

    /// Builds it alone, so that its crates' features do not depend on who else takes part.
    pub fn build(self) -> Result<()> {
        let path = self.path()?;
        let (mut command, directory);
        match self {
            Self::Cargo {
                directory: package,
                binary,
            } => {
                let target = path
                    .ancestors()
                    .nth(2)
                    .context("the driver is outside `target`")?;
                (command, directory) = (cargo_for(package), package);
                command
                    .args(["build", "--quiet", "--bin", binary, "--target-dir"])
                    .arg(target);
                if !cfg!(debug_assertions) {
                    command.arg("--release");
                }
            }
            Self::Go => {
                (command, directory) = (Command::new("go"), "go");
                command
                    .args(["build", "-buildvcs=false", "-o"])
                    .arg(&path)
                    .env("CGO_ENABLED", "0");
            }
        }
        eprintln!("building {}", path.display());
        command.current_dir(Path::new(HOME).join(directory));
        let status = command
            .status()
            .with_context(|| format!("cannot run {command:?}"))?;
        ensure!(status.success(), "{command:?} failed");
        Ok(())
    }
}

fn cargo_for(package: &str) -> Command {
    if !package.starts_with("drop-in") {
        return Command::new("cargo");
    }
    // The drop-in has a git dependency, which this script takes from the crate registry instead.
    let mut mirrored = Command::new(Path::new(HOME).join("../tokio-compat/mirrored"));
    mirrored.arg("cargo");
    mirrored
}

/// The first line that a tool prints, or `None` if it is not on the path.
pub fn version_of(tool: &str, flag: &str) -> Option<String> {
    let output = Command::new(tool).arg(flag).output().ok()?;
    Some(
        String::from_utf8_lossy(&output.stdout)
            .lines()
            .next()?
            .to_owned(),
    )
}
