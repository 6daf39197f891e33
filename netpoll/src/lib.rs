//! The netpoller of gosched.
