//! A timer on which one thread sleeps, and which any thread can set.

#[cfg(target_os = "linux")]
pub(crate) use gosched_netpoll::TimerFd as ThreadTimer;
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::ThreadTimer;

#[cfg(not(target_os = "linux"))]
mod portable {
    use std::io;
    use std::time::{Duration, Instant};

    use crate::primitives::{Lock, Parker};

    #[derive(Debug, Default)]
    pub(crate) struct ThreadTimer {
        expiry: Lock<Option<Instant>>,
        parker: Parker,
    }

    impl ThreadTimer {
        pub(crate) fn new() -> io::Result<Self> {
            Ok(Self::default())
        }

        pub(crate) fn set(&self, after: Option<Duration>) {
            *self.expiry.lock() = after.and_then(|after| Instant::now().checked_add(after));
            self.parker.unpark();
        }

        pub(crate) fn wait(&self) {
            self.parker.bind();
            loop {
                let mut expiry = self.expiry.lock();
                let now = Instant::now();
                if expiry.take_if(|expiry| *expiry <= now).is_some() {
                    return;
                }
                let left = expiry.map(|expiry| expiry - now);
                drop(expiry);
                self.parker.park_briefly(left);
            }
        }
    }
}
