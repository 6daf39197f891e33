//! A tour of gosched.

fn main() {}
