//! HTTP servers and clients on [`gosched`], through [`hyper`].
//!
//! ```no_run
//! use axum::{Router, routing::get};
//! use gosched::{context::Context, net::TcpListener, signal};
//!
//! #[gosched::main]
//! async fn main() -> std::io::Result<()> {
//!     let signals = [signal::SIGINT, signal::SIGTERM];
//!     let (ctx, _stop) = signal::notify_context(&Context::background(), signals)?;
//!     let routes = Router::new().route("/", get(async || "hello\n"));
//!     gosched_hyper::serve(TcpListener::bind(":8080").await?, routes, &ctx).await
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Run a tower service, such as axum's or tonic's | [`serve`], or [`Server`] for its settings |
//! | Call one | [`Client`] |
//! | Use hyper directly | [`Executor`], [`Timer`], [`Io`], [`Connector`] |
//!
//! The feature `rustls` adds TLS to both sides.

mod client;
mod io;
mod runtime;
mod server;
#[cfg(feature = "rustls")]
mod tls;

#[cfg(feature = "rustls")]
pub use futures_rustls::rustls;
pub use hyper;

pub use client::{Body, Client, Connection, Connector};
pub use io::Io;
pub use runtime::{Executor, Timer};
pub use server::{Listener, Server, serve};

type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[cfg(doctest)]
#[doc = include_str!("../../docs/service.md")]
struct WritingAService;
