//! Dumps, deadlock reports, traces and virtual time.

#[cfg(target_os = "linux")]
mod deadlock;
mod dump;
#[cfg(target_os = "linux")]
mod observed;
mod virtual_time;

/// The command that runs one of `tests/inspect_programs`.
#[cfg(target_os = "linux")]
fn program(name: &str, procs: usize) -> std::process::Command {
    let mut command = testkit::example("inspect_programs");
    command.arg(name).env("GOMAXPROCS", procs.to_string());
    command
}
