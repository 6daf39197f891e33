//! What a caller waits for, and what it is told.

bitflags::bitflags! {
    /// What a caller wants to do with a descriptor.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Interest: u8 {
        /// Read, or accept a connection.
        const READABLE = 1;
        /// Write, or finish connecting.
        const WRITABLE = 1 << 1;
        /// Read urgent data. Reported on Linux.
        const PRIORITY = 1 << 2;
        /// Collect an error.
        const ERROR = 1 << 3;
    }

    /// What a descriptor was last known to allow. It is a hint: the call may still block.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Ready: u8 {
        /// A read may return at once, with data, the end of the stream, or an error.
        const READABLE = 1;
        /// A write may return at once.
        const WRITABLE = 1 << 1;
        /// Urgent data has arrived.
        const PRIORITY = 1 << 2;
        /// An error is pending.
        const ERROR = 1 << 3;
        /// No more data will arrive. Only Linux reports this while writing is still possible.
        const READ_CLOSED = 1 << 4;
        /// No more data can be sent.
        const WRITE_CLOSED = 1 << 5;
    }
}

impl Interest {
    /// The kinds of readiness that end a wait for this interest.
    #[inline]
    pub const fn satisfied_by(self) -> Ready {
        // The two sets agree on their first four bits.
        let mut ready = Ready::from_bits_retain(self.bits());
        if self.intersects(Self::READABLE.union(Self::PRIORITY)) {
            ready = ready.union(Ready::READ_CLOSED);
        }
        if self.contains(Self::WRITABLE) {
            ready = ready.union(Ready::WRITE_CLOSED);
        }
        ready
    }
}

/// Readiness as it was seen at one moment.
///
/// Clearing readiness takes one of these, so that an event which arrived since is not lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadyEvent {
    pub(crate) ready: Ready,
    /// How many events the descriptor had had.
    pub(crate) tick: u64,
}

impl ReadyEvent {
    /// What was ready.
    #[inline]
    pub const fn ready(self) -> Ready {
        self.ready
    }

    /// The same moment, narrowed to `kinds`, for clearing some readiness and keeping the rest.
    #[inline]
    #[must_use]
    pub const fn only(self, kinds: Ready) -> Self {
        Self {
            ready: self.ready.intersection(kinds),
            tick: self.tick,
        }
    }
}
