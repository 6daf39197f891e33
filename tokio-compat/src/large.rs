//! Keeps large futures off the stack.

/// tokio's limits. An unoptimised build copies a value for each call that it is passed through.
pub(crate) const LARGEST_INLINE: usize = if cfg!(debug_assertions) {
    2 << 10
} else {
    16 << 10
};

/// Evaluates `$use` with `$future`, or the closure `$work`, boxed first if it is large.
///
/// Each public entry point does this itself, since even one more call would be one more copy.
macro_rules! boxed_if_large {
    ($future:ident: $type:ty => $use:expr) => {
        boxed_if_large!(@ $future: $type, Box::pin, $use)
    };
    (call $work:ident: $type:ty => $use:expr) => {
        boxed_if_large!(@ $work: $type, Box::new, $use)
    };
    (@ $value:ident: $type:ty, $box:path, $use:expr) => {
        if const { size_of::<$type>() > $crate::large::LARGEST_INLINE } {
            let $value = $box($value);
            $use
        } else {
            $use
        }
    };
}
