//! gosched as a guest in its process: beside hooks, forks, children, limits and sandboxes.

#[cfg(target_os = "linux")]
mod confinement;
#[cfg(target_os = "linux")]
mod forks;
mod hooks;
#[cfg(target_os = "linux")]
mod inheritance;
#[cfg(target_os = "linux")]
mod reaping;
#[cfg(target_os = "linux")]
mod sandbox;
mod subprocesses;
#[allow(dead_code)]
#[path = "../runtime/support.rs"]
mod support;
