//! What a sender and a receiver have in common.

/// `$count` is the channel's count of this kind of end, and `$last` is what the last one calls.
macro_rules! channel_end {
    ($end:ident, $count:ident, $last:ident) => {
        impl<T> $end<T> {
            /// Go's nil channel: operations on it wait for ever, so a `select!` never chooses it.
            #[must_use]
            pub const fn nil() -> Self {
                Self::new(None)
            }

            /// Whether this is the nil channel.
            pub fn is_nil(&self) -> bool {
                self.channel.is_none()
            }

            /// The number of buffered values. Values that dropped receives gave back can take it
            /// above the capacity.
            pub fn len(&self) -> usize {
                self.channel.as_deref().map_or(0, Channel::len)
            }

            /// Whether no value is buffered.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The capacity that the channel was made with.
            pub fn capacity(&self) -> usize {
                self.channel.as_deref().map_or(0, Channel::capacity)
            }

            /// Whether sends fail. There may still be values to receive.
            pub fn is_closed(&self) -> bool {
                self.channel.as_deref().is_some_and(Channel::is_closed)
            }
        }

        impl<T> Clone for $end<T> {
            fn clone(&self) -> Self {
                // The `Arc` comes first: it aborts before the count could overflow.
                let channel = self.channel.clone();
                if let Some(channel) = &channel {
                    (channel.$count).fetch_add(1, std::sync::atomic::Ordering::Relaxed);
                }
                Self::new(channel)
            }
        }

        impl<T> Drop for $end<T> {
            fn drop(&mut self) {
                // The very last end has nobody to tell.
                // `AcqRel`: what every other end did comes before what the last of a kind does.
                if let Some(channel) = &self.channel
                    && Arc::strong_count(channel) > 1
                    && (channel.$count).fetch_sub(1, std::sync::atomic::Ordering::AcqRel) == 1
                {
                    channel.$last();
                }
            }
        }

        impl<T> Default for $end<T> {
            fn default() -> Self {
                Self::nil()
            }
        }

        impl<T> PartialEq for $end<T> {
            fn eq(&self, other: &Self) -> bool {
                self.channel.as_ref().map(Arc::as_ptr) == other.channel.as_ref().map(Arc::as_ptr)
            }
        }

        impl<T> Eq for $end<T> {}

        impl<T> std::hash::Hash for $end<T> {
            fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
                self.channel.as_ref().map(Arc::as_ptr).hash(hasher);
            }
        }

        impl<T> std::fmt::Debug for $end<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                if self.is_nil() {
                    return f.write_str(concat!(stringify!($end), "(nil)"));
                }
                f.debug_struct(stringify!($end))
                    .field("len", &self.len())
                    .field("capacity", &self.capacity())
                    .field("closed", &self.is_closed())
                    .finish()
            }
        }
    };
}
pub(super) use channel_end;
