//! The scheduler of gosched.
