//! Asking the OS what a thread is doing. Only Linux answers.

/// What the kernel says of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) enum ThreadState {
    /// On a CPU, or waiting for one.
    Runnable,
    /// Waiting in the kernel; on the futex at `lock`, if we know of one.
    Asleep { lock: Option<usize> },
}

/// How soon a thread gets a CPU that others want too. Its share of CPU time stays the same.
///
/// Since 6.12, Linux lets a thread that wakes preempt one that has asked for a longer slice.
/// Otherwise it may wait for a timer tick, which is several milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Urgency {
    /// For the monitor, and for the other Ms while some compute.
    High,
    Normal,
    /// For a poll that computes.
    Low,
}

pub(crate) use platform::{Probe, sharpen_timeouts};

#[cfg(target_os = "linux")]
mod platform {
    #![allow(unsafe_code)]

    use std::fs::File;
    use std::io::Read;
    use std::num::NonZero;
    use std::sync::{Mutex, PoisonError};
    use std::time::Duration;

    use super::{ThreadState, Urgency};

    /// Lets this thread's timeouts end within a microsecond. By default Linux adds up to fifty.
    pub(crate) fn sharpen_timeouts() {
        // Without it timers are only later.
        _ = rustix::thread::set_current_timer_slack(NonZero::new(1_000));
    }

    #[derive(Debug)]
    pub(crate) struct Probe {
        thread: i32,
        clock: Option<libc::clockid_t>,
        urgency: Mutex<Option<Urgency>>,
    }

    impl Probe {
        pub(crate) fn of_this_thread() -> Self {
            let mut clock = 0;
            // SAFETY: the thread is alive, and `clock` is a valid place for the result.
            let found =
                unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &raw mut clock) } == 0;
            Self {
                thread: rustix::thread::gettid().as_raw_nonzero().get(),
                clock: found.then_some(clock),
                urgency: Mutex::new(None),
            }
        }

        pub(crate) fn set_urgency(&self, urgency: Urgency) {
            let mut current = self.urgency.lock().unwrap_or_else(PoisonError::into_inner);
            if current.replace(urgency) == Some(urgency) {
                return;
            }
            let size = size_of::<libc::sched_attr>() as u32;
            // SAFETY: zero is a valid `sched_attr`, and both calls stay within its size.
            unsafe {
                let mut attributes: libc::sched_attr = std::mem::zeroed();
                let known = libc::syscall(
                    libc::SYS_sched_getattr,
                    self.thread,
                    &raw mut attributes,
                    size,
                    0,
                ) == 0;
                if known && attributes.sched_policy == libc::SCHED_OTHER as u32 {
                    // Nanoseconds. Zero means the kernel's default, which is at most 3 ms.
                    attributes.sched_runtime = match urgency {
                        Urgency::High => 100_000,
                        Urgency::Normal => 0,
                        Urgency::Low => 100_000_000,
                    };
                    libc::syscall(
                        libc::SYS_sched_setattr,
                        self.thread,
                        &raw const attributes,
                        0,
                    );
                }
            }
        }

        pub(in crate::monitor) fn cpu_time(&self) -> Option<Duration> {
            // SAFETY: zero is a valid `timespec`, and the clock of a thread that has gone is an error.
            let time = unsafe {
                let mut time = std::mem::zeroed();
                (libc::clock_gettime(self.clock?, &raw mut time) == 0).then_some(time)?
            };
            Some(Duration::new(
                time.tv_sec.try_into().ok()?,
                time.tv_nsec.try_into().ok()?,
            ))
        }

        pub(in crate::monitor) fn state(&self) -> Option<ThreadState> {
            let mut buffer = [0; 128];
            // `syscall` also names the lock, but a process that has changed its user may not read it.
            if let Some(syscall) = self.read("syscall", &mut buffer) {
                return parse_syscall(syscall);
            }
            parse_stat(self.read("stat", &mut buffer)?)
        }

        fn read<'a>(&self, file: &str, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
            let len = File::open(format!("/proc/self/task/{}/{file}", self.thread))
                .ok()?
                .read(buffer)
                .ok()?;
            Some(&buffer[..len])
        }
    }

    /// "running", or the number of a system call (-1 in a page fault) and its arguments.
    fn parse_syscall(text: &[u8]) -> Option<ThreadState> {
        let mut fields = str::from_utf8(text).ok()?.split_whitespace();
        let number = match fields.next()? {
            "running" => return Some(ThreadState::Runnable),
            number => number.parse::<libc::c_long>().ok()?,
        };
        let address = fields.next().filter(|_| number == libc::SYS_futex);
        let lock =
            address.and_then(|address| usize::from_str_radix(address.strip_prefix("0x")?, 16).ok());
        Some(ThreadState::Asleep { lock })
    }

    /// "pid (name) state ...", where the name may hold anything.
    fn parse_stat(text: &[u8]) -> Option<ThreadState> {
        let state = text.get(text.iter().rposition(|&byte| byte == b')')? + 2)?;
        Some(if matches!(state, b'S' | b'D') {
            ThreadState::Asleep { lock: None }
        } else {
            ThreadState::Runnable
        })
    }

    #[cfg(test)]
    mod tests {
        use super::ThreadState::{Asleep, Runnable};
        use super::*;

        #[test]
        fn the_kernels_formats() {
            let futex = format!("{} 0x7f10 0x89 0x2", libc::SYS_futex);
            assert_eq!(
                parse_syscall(futex.as_bytes()),
                Some(Asleep { lock: Some(0x7f10) })
            );
            assert_eq!(
                parse_syscall(b"-1 0x7ffd 0x55aa\n"),
                Some(Asleep { lock: None })
            );
            assert_eq!(parse_syscall(b"running\n"), Some(Runnable));
            assert_eq!(
                parse_stat(b"17 (a) R (b) S 1 17"),
                Some(Asleep { lock: None })
            );
            assert_eq!(parse_stat(b"17 (worker) R 1 17"), Some(Runnable));
        }

        #[test]
        fn a_thread_sees_itself_run() {
            let probe = Probe::of_this_thread();
            let before = probe.cpu_time().unwrap();
            assert_eq!(
                parse_stat(probe.read("stat", &mut [0; 128]).unwrap()),
                Some(Runnable)
            );
            assert!(probe.cpu_time().unwrap() > before);
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    pub(crate) fn sharpen_timeouts() {}

    #[derive(Debug)]
    pub(crate) struct Probe;

    impl Probe {
        pub(crate) fn of_this_thread() -> Self {
            Self
        }

        pub(crate) fn set_urgency(&self, _urgency: super::Urgency) {}

        pub(in crate::monitor) fn cpu_time(&self) -> Option<std::time::Duration> {
            None
        }

        pub(in crate::monitor) fn state(&self) -> Option<super::ThreadState> {
            None
        }
    }
}
