//! `process::Command`, on any system. The children are this test program, in one of its roles.

use std::io::{self, ErrorKind, Read, Write};
use std::{env, process, thread};

use gosched::context::{self, Context};
use gosched::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, StreamExt};
use gosched::process::{Child, Command, Stdio};
use gosched::{Runtime, block_on, spawn, time};
use testkit::{DEADLINE, deadline, on_procs};

use crate::support::*;

/// Far more than a pipe holds.
const FLOOD: usize = 1 << 20;

/// Not a test: it is what [`playing`] runs. The harness has printed a few words by now.
#[test]
#[ignore = "the other tests run it as their child"]
fn child_program() {
    let (mut stdout, mut stderr) = (io::stdout(), io::stderr());
    match &*env::var("ROLE").unwrap_or_default() {
        "fail" => {
            eprint!("in {}", env::current_dir().unwrap().display());
            process::exit(3);
        }
        "flood" => {
            for _ in 0..FLOOD >> 16 {
                stdout.write_all(&[1; 1 << 16]).unwrap();
                stderr.write_all(&[2; 1 << 16]).unwrap();
            }
        }
        "copy" => {
            let mut input = Vec::new();
            io::stdin().read_to_end(&mut input).unwrap();
            stdout.write_all(&input).unwrap();
        }
        "hang" => {
            println!("ready");
            thread::sleep(2 * DEADLINE);
        }
        _ => return,
    }
    stdout.flush().unwrap();
    process::exit(0);
}

fn playing(role: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    let only = [
        "subprocesses::child_program",
        "--exact",
        "--ignored",
        "--nocapture",
    ];
    command.args(only).env("ROLE", role);
    command
}

fn count(bytes: &[u8], byte: u8) -> usize {
    bytes.iter().filter(|&&it| it == byte).count()
}

async fn hanging(context: &Context) -> Child {
    let mut command = playing("hang");
    let mut child = command
        .context(context)
        .stdout(Stdio::piped())
        .spawn()
        .await
        .unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    while !lines.next().await.unwrap().unwrap().ends_with("ready") {}
    child
}

#[test]
fn a_child_that_fails_is_a_status_and_not_an_error() {
    on_procs(2, async {
        let directory = tempfile::tempdir().unwrap();
        let output = playing("fail")
            .current_dir(&directory)
            .output()
            .await
            .unwrap();
        assert_eq!(output.status.code(), Some(3));
        let name = directory.path().file_name().unwrap();
        assert!(
            output.stderr.ends_with(name.as_encoded_bytes()),
            "{output:?}"
        );
    });
}

#[test]
fn a_missing_program_or_directory_is_named() {
    on_procs(1, async {
        let error = Command::new("no-such-program").status().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
        assert!(
            error
                .to_string()
                .starts_with(r#"cannot run "no-such-program": "#),
            "{error}"
        );
        let error = playing("fail")
            .current_dir("no-such-place")
            .spawn()
            .await
            .unwrap_err();
        assert!(
            error.to_string().contains(r#" in "no-such-place": "#),
            "{error}"
        );
    });
}

#[test]
fn no_way_of_waiting_deadlocks_on_full_pipes() {
    on_procs(1, async {
        let output = playing("flood").output().await.unwrap();
        assert_eq!(
            (count(&output.stdout, 1), output.stderr),
            (FLOOD, vec![2; FLOOD])
        );

        let mut piped = playing("flood");
        piped.stdout(Stdio::piped()).stderr(Stdio::piped());
        assert!(piped.status().await.unwrap().success());

        let (mut child, mut stderr) = (piped.spawn().await.unwrap(), Vec::new());
        assert!(child.wait().await.unwrap().success());
        child
            .stderr
            .take()
            .unwrap()
            .read_to_end(&mut stderr)
            .await
            .unwrap();
        let output = child.wait_with_output().await.unwrap();
        assert_eq!((count(&output.stdout, 1), stderr), (FLOOD, vec![2; FLOOD]));
    });
}

#[test]
fn output_keeps_a_stream_that_was_chosen_and_leaves_the_command_as_it_was() {
    on_procs(1, async {
        let mut command = playing("fail");
        let output = command.stdout(Stdio::null()).output().await.unwrap();
        assert!(output.stdout.is_empty() && !output.stderr.is_empty());
        let mut child = command.env("ROLE", "").spawn().await.unwrap();
        assert!(child.stdin.is_none() && child.stdout.is_none() && child.stderr.is_none());
        assert!(child.wait().await.unwrap().success());
    });
}

#[test]
fn input_goes_through_a_pipeline_and_closing_it_ends_it() {
    on_procs(1, async {
        let mut first = playing("copy");
        let mut first = first
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .await
            .unwrap();
        let link = Stdio::try_from(first.stdout.take().unwrap()).unwrap();
        let second = spawn(async { playing("copy").stdin(link).output().await });

        let mut input = first.stdin.take().unwrap();
        input.write_all(&vec![1; FLOOD]).await.unwrap();
        input.close().await.unwrap();
        assert_eq!(
            input.write(b"!").await.unwrap_err().kind(),
            ErrorKind::BrokenPipe
        );
        assert_eq!(count(&second.await.unwrap().unwrap().stdout, 1), FLOOD);
    });
}

#[test]
fn output_that_has_been_read_ahead_is_not_lost_to_a_pipeline() {
    on_procs(1, async {
        let mut command = playing("flood");
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .await
            .unwrap();
        child.wait().await.unwrap();
        let error = Stdio::try_from(child.stdout.unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    });
}

#[test]
fn a_wait_can_be_given_up_and_a_child_killed_at_any_time() {
    on_procs(1, async {
        let mut child = hanging(&Context::background()).await;
        assert!(time::timeout(MS, child.wait()).await.is_err());
        assert_eq!(child.try_wait().unwrap(), None);
        child.kill().unwrap();
        let status = child.wait().await.unwrap();
        assert!(!status.success());
        child.kill().unwrap();
        assert_eq!(child.try_wait().unwrap(), Some(status));
    });
}

#[test]
fn a_context_kills_the_child_and_is_the_error() {
    let cause = |error: io::Error| {
        *error
            .get_ref()
            .unwrap()
            .downcast_ref::<context::Error>()
            .unwrap()
    };
    on_procs(1, async move {
        let (ctx, cancel) = Context::background().with_cancel();
        let mut child = hanging(&ctx).await;
        let mut finished = playing("")
            .context(&ctx)
            .stdout(Stdio::null())
            .spawn()
            .await
            .unwrap();
        finished.wait().await.unwrap();
        cancel.cancel();
        assert_eq!(
            cause(child.wait().await.unwrap_err()),
            context::Error::Canceled
        );
        assert!(finished.wait().await.unwrap().success());
        // No attempt is made to start it.
        let outcome = Command::new("no-such-program").context(&ctx).spawn().await;
        assert_eq!(cause(outcome.unwrap_err()), context::Error::Canceled);

        let (ctx, _) = Context::background().with_timeout(100 * MS);
        let error = playing("hang").context(&ctx).output().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
    });
}

#[test]
fn a_child_outlives_its_runtime_and_is_still_supervised() {
    deadline(|| {
        for caller_driven in [false, true] {
            let (ctx, cancel) = Context::background().with_cancel();
            let runtime = Runtime::builder()
                .caller_driven(caller_driven)
                .build()
                .unwrap();
            let mut child = runtime.block_on(hanging(&ctx));
            drop(runtime);
            assert_eq!(child.try_wait().unwrap(), None);
            cancel.cancel();
            let error = block_on(child.wait()).unwrap_err();
            assert_eq!(error.to_string(), "context canceled");
        }
    });
}
