//! Describing a child process, and starting it.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{self, ExitStatus, Output, Stdio};
use std::sync::LazyLock;

use gosched_executor::{blocking, num_cpu};

use super::{Child, system};
use crate::context::Context;
use crate::sync::Semaphore;

/// Starting a child blocks a thread until the program has loaded. Without a limit, a burst of
/// children would take a thread each.
static STARTING: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(num_cpu().max(4)));

/// [`std::process::Command`], with calls that are awaited.
#[derive(Debug)]
pub struct Command {
    inner: process::Command,
    context: Context,
    /// For standard input, output and error: whether the user has chosen where it goes.
    is_chosen: [bool; 3],
    is_prepared: bool,
}

impl Command {
    /// A command that runs `program` with no arguments, in this process's environment and directory.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        process::Command::new(program).into()
    }

    /// Adds an argument.
    pub fn arg(&mut self, arg: impl AsRef<OsStr>) -> &mut Self {
        self.inner.arg(arg);
        self
    }

    /// Adds arguments.
    pub fn args(&mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        self.inner.args(args);
        self
    }

    /// Sets an environment variable.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.inner.env(name, value);
        self
    }

    /// Sets environment variables.
    pub fn envs(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> &mut Self {
        self.inner.envs(variables);
        self
    }

    /// Unsets an environment variable.
    pub fn env_remove(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.inner.env_remove(name);
        self
    }

    /// Unsets every environment variable.
    pub fn env_clear(&mut self) -> &mut Self {
        self.inner.env_clear();
        self
    }

    /// Sets the working directory.
    pub fn current_dir(&mut self, directory: impl AsRef<Path>) -> &mut Self {
        self.inner.current_dir(directory);
        self
    }

    /// Where standard input comes from. The default is ours, or nothing for [`output`](Self::output).
    pub fn stdin(&mut self, source: impl Into<Stdio>) -> &mut Self {
        self.is_chosen[0] = true;
        self.inner.stdin(source);
        self
    }

    /// Where standard output goes. The default is ours, or a pipe for [`output`](Self::output).
    pub fn stdout(&mut self, sink: impl Into<Stdio>) -> &mut Self {
        self.is_chosen[1] = true;
        self.inner.stdout(sink);
        self
    }

    /// Where standard error goes. The default is ours, or a pipe for [`output`](Self::output).
    pub fn stderr(&mut self, sink: impl Into<Stdio>) -> &mut Self {
        self.is_chosen[2] = true;
        self.inner.stderr(sink);
        self
    }

    /// Go's `CommandContext`: if `context` is done before the child has ended, the child is killed
    /// and reaped, and waiting for it returns the context's error. If it is done already, no child
    /// starts.
    pub fn context(&mut self, context: &Context) -> &mut Self {
        self.context = context.clone();
        self
    }

    /// The `std` command, to read its settings.
    pub fn as_std(&self) -> &process::Command {
        &self.inner
    }

    /// The `std` command, for a platform's own settings, such as `process_group` or `pre_exec`.
    ///
    /// Choose the standard streams on this type, or [`output`](Self::output) replaces them.
    pub fn as_std_mut(&mut self) -> &mut process::Command {
        &mut self.inner
    }

    /// Starts the child.
    ///
    /// # Errors
    ///
    /// The system's, with the name of the program; or the [context](Self::context)'s.
    pub async fn spawn(&mut self) -> io::Result<Child> {
        self.start(process::Command::spawn).await
    }

    /// Runs the child to its end, and discards what it writes to a pipe.
    ///
    /// Dropping the future kills the child. It fails as [`spawn`](Self::spawn) does; a child that
    /// fails is not an error.
    pub async fn status(&mut self) -> io::Result<ExitStatus> {
        let mut child = self.spawn().await?;
        let _kill = child.kill_guard();
        child.discard_output();
        child.wait().await
    }

    /// Runs the child to its end, and collects what it writes.
    ///
    /// Dropping the future kills the child. It fails as [`spawn`](Self::spawn) does; a child that
    /// fails is not an error.
    pub async fn output(&mut self) -> io::Result<Output> {
        let is_chosen = self.is_chosen;
        let spawn = |command: &mut process::Command| {
            set_defaults(command, is_chosen, Stdio::null, Stdio::piped);
            let spawned = command.spawn();
            set_defaults(command, is_chosen, Stdio::inherit, Stdio::inherit);
            spawned
        };
        let child = self.start(spawn).await?;
        let _kill = child.kill_guard();
        child.wait_with_output().await
    }

    async fn start(
        &mut self,
        spawn: impl FnOnce(&mut process::Command) -> io::Result<process::Child>,
    ) -> io::Result<Child> {
        let _turn = self.context.run(STARTING.acquire(1)).await?;
        if let Some(error) = self.context.err() {
            return Err(error.into());
        }
        self.is_prepared = self.is_prepared || system::prepare(&mut self.inner);
        blocking(|| spawn(&mut self.inner))
            .and_then(|child| Child::new(child, self.context.clone()))
            .map_err(|error| blocking(|| self.explain(&error)))
    }

    fn explain(&self, error: &io::Error) -> io::Error {
        let program = self.inner.get_program();
        // The system has the same error for a missing directory as for a missing program.
        let message = match self.inner.get_current_dir().filter(|it| !it.is_dir()) {
            Some(directory) => format!("cannot run {program:?} in {directory:?}: {error}"),
            None => format!("cannot run {program:?}: {error}"),
        };
        io::Error::new(error.kind(), message)
    }
}

/// Sets the standard streams that the user has not chosen.
fn set_defaults(
    command: &mut process::Command,
    [has_stdin, has_stdout, has_stderr]: [bool; 3],
    source: fn() -> Stdio,
    sink: fn() -> Stdio,
) {
    if !has_stdin {
        command.stdin(source());
    }
    if !has_stdout {
        command.stdout(sink());
    }
    if !has_stderr {
        command.stderr(sink());
    }
}

impl From<process::Command> for Command {
    fn from(inner: process::Command) -> Self {
        Self {
            inner,
            context: Context::background(),
            is_chosen: [false; 3],
            is_prepared: false,
        }
    }
}
