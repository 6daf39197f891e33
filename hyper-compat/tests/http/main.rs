//! Servers and clients on loopback and in memory. Needs `curl` and `openssl`.

mod client;
mod context;
mod grpc;
mod serving;
mod shutdown;
mod support;
mod timeouts;
mod tls;
mod upgrades;
