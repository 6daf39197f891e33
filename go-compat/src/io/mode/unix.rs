//! Makes a descriptor non-blocking, and puts that back afterwards.
//!
//! The flag belongs to the open file, which a descriptor shares with its duplicates, here and in
//! other processes. Left on, it breaks the shell that lent us its terminal. Taken off too soon, it
//! blocks the thread of whoever watches a duplicate. So the last one to go takes it off.
//!
//! No call says whether two descriptors are duplicates. Those of one inode and access mode are
//! taken to be, unless each was found blocking. A wrong guess can leave the flag on, and never
//! takes it from a descriptor that is still watched.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl, fstat};

/// The files on which we have set the flag.
static CHANGED: Mutex<BTreeMap<File, Users>> = Mutex::new(BTreeMap::new());

fn changed() -> MutexGuard<'static, BTreeMap<File, Users>> {
    CHANGED.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct File {
    /// The types of these two differ from one system to the next.
    device: i128,
    inode: i128,
    /// Tells the two ends of a pipe apart.
    access: u32,
}

impl File {
    fn of(descriptor: BorrowedFd<'_>, flags: OFlags) -> io::Result<Self> {
        let status = fstat(descriptor)?;
        Ok(Self {
            device: status.st_dev.into(),
            inode: status.st_ino.into(),
            access: (flags & OFlags::RWMODE).bits(),
        })
    }
}

#[derive(Default)]
struct Users {
    /// Those who found the file blocking.
    setters: usize,
    /// Those who found the flag set.
    sharers: usize,
    /// A setter has gone, and left the flag on for the sharers.
    is_owed: bool,
}

/// One user's need for the flag. Most users share it with no setter, and hold nothing.
#[derive(Debug, Default)]
pub(in crate::io) struct Mode(Option<Box<Claim>>);

#[derive(Debug)]
struct Claim {
    descriptor: RawFd,
    file: File,
    is_setter: bool,
    withdrawal: Once,
}

impl Mode {
    /// Sets the flag. The result must be dropped before `io` is.
    pub(in crate::io) fn set(io: &impl AsFd) -> io::Result<Self> {
        let descriptor = io.as_fd();
        let mut changed = changed();
        let flags = fcntl_getfl(descriptor)?;
        if flags.contains(OFlags::NONBLOCK) {
            return Self::join(&mut changed, descriptor);
        }
        let file = File::of(descriptor, flags)?;
        fcntl_setfl(descriptor, flags | OFlags::NONBLOCK)?;
        changed.entry(file).or_default().setters += 1;
        Ok(Self::new(descriptor, file, true))
    }

    /// Keeps on a flag that is set already. The result must be dropped before `io` is.
    pub(in crate::io) fn share(io: &impl AsFd) -> io::Result<Self> {
        let descriptor = io.as_fd();
        Self::join(&mut changed(), descriptor)
    }

    fn join(changed: &mut BTreeMap<File, Users>, descriptor: BorrowedFd<'_>) -> io::Result<Self> {
        if changed.is_empty() {
            return Ok(Self(None));
        }
        let file = File::of(descriptor, fcntl_getfl(descriptor)?)?;
        Ok(changed.get_mut(&file).map_or(Self(None), |users| {
            users.sharers += 1;
            Self::new(descriptor, file, false)
        }))
    }

    fn new(descriptor: BorrowedFd<'_>, file: File, is_setter: bool) -> Self {
        Self(Some(Box::new(Claim {
            descriptor: descriptor.as_raw_fd(),
            file,
            is_setter,
            withdrawal: Once::new(),
        })))
    }

    /// Does now what dropping would.
    #[inline]
    pub(in crate::io) fn restore(&self) {
        if let Some(claim) = &self.0 {
            claim.withdrawal.call_once(|| claim.withdraw());
        }
    }
}

impl Drop for Mode {
    #[inline]
    fn drop(&mut self) {
        self.restore();
    }
}

impl Claim {
    fn withdraw(&self) {
        let mut changed = changed();
        let users = changed.get_mut(&self.file).expect("this claim is counted");
        let must_restore = if self.is_setter {
            users.setters -= 1;
            users.is_owed |= users.sharers > 0;
            users.sharers == 0
        } else {
            users.sharers -= 1;
            users.is_owed && users.setters + users.sharers == 0
        };
        if users.setters + users.sharers == 0 {
            changed.remove(&self.file);
        }
        // SAFETY: a `Mode` is dropped before the value that keeps its descriptor open.
        let descriptor = unsafe { BorrowedFd::borrow_raw(self.descriptor) };
        if must_restore && let Ok(flags) = fcntl_getfl(descriptor) {
            _ = fcntl_setfl(descriptor, flags - OFlags::NONBLOCK);
        }
    }
}
