//! Ways for a test's child process to confine itself.
#![allow(unsafe_code)]

use std::env;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_long};

pub(crate) const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
pub(crate) const KILL: u32 = libc::SECCOMP_RET_KILL_PROCESS;
pub(crate) const REFUSE: u32 = libc::SECCOMP_RET_ERRNO | libc::EACCES as u32;

/// Has the kernel answer `calls` with `action`, and the others with `otherwise`, on this thread and
/// on every thread and process that it starts.
pub(crate) fn filter(calls: &[c_long], action: u32, otherwise: u32) {
    let step = |code: u32, jf, k| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let mut steps = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for &call in calls {
        steps.extend([
            step(BPF_JMP | BPF_JEQ, 1, call as u32),
            step(BPF_RET, 0, action),
        ]);
    }
    steps.push(step(BPF_RET, 0, otherwise));
    let program = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    rustix::thread::set_no_new_privs(true).unwrap();
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the program and its steps outlive the call, which copies them.
    let outcome = unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program) };
    assert_eq!(outcome, 0, "{}", io::Error::last_os_error());
}

/// Like `isolated`, under `wrapper`: a program such as `unshare` with its arguments, which runs the
/// rest of its command line. Where that cannot be done, the test says so and passes.
pub(crate) fn isolated_under(wrapper: &[&str], body: impl FnOnce()) {
    const IS_WRAPPED: &str = "GOSCHED_TEST_WRAPPED";
    if env::var_os(IS_WRAPPED).is_some() {
        return body();
    }
    let command = || {
        let mut command = Command::new(wrapper[0]);
        command.args(&wrapper[1..]).env(IS_WRAPPED, "1");
        command
    };
    if (command().arg("true").output()).is_ok_and(|trial| trial.status.success()) {
        testkit::isolated(|| panic!("{}", command().args(env::args_os()).exec()));
    } else {
        // Past the harness's capture.
        _ = writeln!(io::stderr(), "skipped: {wrapper:?} does not work here");
    }
}
