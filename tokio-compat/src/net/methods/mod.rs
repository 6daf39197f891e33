//! The methods that several socket types share.
//!
//! Each macro expands in a module that imports the [prelude](super::prelude), for a type that has
//! `fn watched(&self) -> &Watched`. That module also names its `SocketAddr`, and has a function
//! `convert` that makes one from socket2's.

#[macro_use]
mod datagram;
#[macro_use]
mod declare;
#[macro_use]
mod ready;
#[macro_use]
mod stream;
