//! Catches signals on Unix: the handler counts one and writes to a pipe, on which the relay sleeps.
//!
//! The handler is our own and not signal-hook's, which other libraries share. So we can tell when
//! one of them has taken a signal over, and can otherwise put the earlier action back. The kernel
//! then does what it did before, which depends on the signal, its mask, and whether this is PID 1.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::io::{self, PipeReader, Read};
use std::os::fd::IntoRawFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32};
use std::{mem, process, ptr};

use gosched_executor::layer::signals::quit_prints_dump;

use super::arrivals::{self, PLACES};

type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// The handler's address as the kernel was given it: a function may have more than one.
static HANDLER: Handler = on_signal;
/// The process that has the relay. A forked child shares the pipe and the handler.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// The pipe, which is never closed.
static BELL: AtomicI32 = AtomicI32::new(-1);
/// Whether the pipe has a byte in it. It never has more, so writing neither blocks nor fails.
static IS_RUNG: AtomicBool = AtomicBool::new(false);
/// For each signal that has ever been caught. None is freed, since a handler may be reading it.
static EARLIER: [AtomicPtr<Earlier>; PLACES] = [const { AtomicPtr::new(ptr::null_mut()) }; PLACES];

/// What a signal did before it was caught.
struct Earlier {
    action: libc::sigaction,
    /// Whether that is another library's handler, which goes on being called.
    is_shared: bool,
}

impl Earlier {
    fn of(signal: c_int) -> Option<&'static Self> {
        // SAFETY: it is null, or points to a leaked value that nobody changes.
        unsafe { EARLIER[signal as usize].load(SeqCst).as_ref() }
    }
}

/// The relay thread's side.
pub(super) struct Relay {
    bell: PipeReader,
    /// The signals that the thread started with masked, and has unmasked.
    unmasked: Vec<c_int>,
}

impl Relay {
    pub(super) fn new() -> io::Result<Self> {
        let (bell, writer) = io::pipe()?;
        BELL.store(writer.into_raw_fd(), SeqCst);
        IS_RUNG.store(false, SeqCst);
        OWNER.store(process::id(), SeqCst);
        let unmasked = Vec::new();
        Ok(Self { bell, unmasked })
    }

    /// Sleeps until a signal has arrived or been caught.
    pub(super) fn wait(&mut self) {
        (self.bell.read_exact(&mut [0])).expect("the pipe for signals is never closed");
        IS_RUNG.store(false, SeqCst);
    }

    /// Lets `signal` reach this thread, in case every other has it masked.
    pub(super) fn unmask(&mut self, signal: c_int) {
        if !self.unmasked.contains(&signal) && change_mask(libc::SIG_UNBLOCK, signal) {
            self.unmasked.push(signal);
        }
    }

    /// Gives `signal`, which has arrived for nobody, its earlier effect. Returns whether it is still
    /// caught, because we are a link in a chain of handlers.
    pub(super) fn pass_on(&mut self, signal: c_int) -> bool {
        if let Some(place) = self.unmasked.iter().position(|&it| it == signal) {
            self.unmasked.swap_remove(place);
            change_mask(libc::SIG_BLOCK, signal);
        }
        let is_restored = restore(signal);
        if is_restored {
            // SAFETY: it touches no memory. The signal is for any thread, as the first one was.
            unsafe { libc::kill(libc::getpid(), signal) };
        }
        !is_restored
    }
}

/// Installs the handler, which is not installed for `signal` now.
pub(super) fn catch(signal: c_int) -> io::Result<()> {
    let earlier = exchange_action(signal, None)?;
    let is_dump = signal == libc::SIGQUIT && quit_prints_dump();
    let is_shared = !is_dump && ![libc::SIG_DFL, libc::SIG_IGN].contains(&earlier.sa_sigaction);
    let is_known = |known: &Earlier| {
        (known.action.sa_sigaction, known.action.sa_flags)
            == (earlier.sa_sigaction, earlier.sa_flags)
    };
    if !Earlier::of(signal).is_some_and(is_known) {
        let action = earlier;
        let earlier = Box::into_raw(Box::new(Earlier { action, is_shared }));
        EARLIER[signal as usize].store(earlier, SeqCst);
    }
    // Go code in the process needs handlers to use the alternate stack. That one is small, so a
    // handler that we call gets the stack, and the mask, that it asked for.
    let on_stack = if is_shared {
        earlier.sa_flags & libc::SA_ONSTACK
    } else {
        libc::SA_ONSTACK
    };
    let mut ours = earlier;
    ours.sa_sigaction = HANDLER as libc::sighandler_t;
    ours.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | on_stack;
    exchange_action(signal, Some(&ours)).map(drop)
}

/// Wakes the relay.
pub(super) fn ring() {
    if !IS_RUNG.swap(true, SeqCst) {
        // SAFETY: the pipe is never closed, and the buffer holds one byte.
        unsafe { libc::write(BELL.load(SeqCst), [0_u8].as_ptr().cast(), 1) };
    }
}

/// None of its own system calls can fail, so `errno` is left alone.
unsafe extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, state: *mut c_void) {
    if let Some(Earlier { action, .. }) = Earlier::of(signal).filter(|it| it.is_shared) {
        let address = action.sa_sigaction as *const ();
        // SAFETY: it was installed for this signal, and its flags say what it takes.
        unsafe {
            if action.sa_flags & libc::SA_SIGINFO == 0 {
                mem::transmute::<*const (), extern "C" fn(c_int)>(address)(signal);
            } else {
                mem::transmute::<*const (), Handler>(address)(signal, info, state);
            }
        }
    }
    if process::id() == OWNER.load(SeqCst) {
        arrivals::note(signal);
        ring();
    } else if restore(signal) {
        // SAFETY: a handler may call it. The signal arrives again when this one returns.
        unsafe { libc::raise(signal) };
    }
}

/// Puts the earlier action back, unless another library handles the signal, from before us or since.
fn restore(signal: c_int) -> bool {
    let Some(Earlier { action, .. }) = Earlier::of(signal).filter(|it| !it.is_shared) else {
        return false;
    };
    // It is back already if the signal came twice at once.
    let ours = [HANDLER as libc::sighandler_t, action.sa_sigaction];
    exchange_action(signal, None).is_ok_and(|current| ours.contains(&current.sa_sigaction))
        && exchange_action(signal, Some(action)).is_ok()
}

fn exchange_action(signal: c_int, new: Option<&libc::sigaction>) -> io::Result<libc::sigaction> {
    // SAFETY: zero is a valid `sigaction`. A new one has our handler, which is safe to run at any
    // moment, or is what the signal had before.
    unsafe {
        let mut old = mem::zeroed();
        match libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &raw mut old) {
            0 => Ok(old),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// Blocks or unblocks `signal` on this thread, and returns whether it was blocked.
fn change_mask(how: c_int, signal: c_int) -> bool {
    // SAFETY: zero is a valid `sigset_t`, and the calls write only to the two sets.
    unsafe {
        let (mut set, mut old) = mem::zeroed();
        libc::sigemptyset(&raw mut set);
        libc::sigaddset(&raw mut set, signal);
        libc::pthread_sigmask(how, &raw const set, &raw mut old);
        libc::sigismember(&raw const old, signal) == 1
    }
}
