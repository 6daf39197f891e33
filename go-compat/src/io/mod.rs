//! Waiting for any descriptor, and the `futures` tools for reading and writing streams.

mod attempt;
mod deadline;
mod descriptor;

pub use descriptor::Async;
pub use futures::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
    BufWriter, copy,
};
pub use gosched_netpoll::{AsDescriptor, Interest, Ready, ReadyEvent, RegisterError};
