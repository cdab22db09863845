//! Other crates' errors, from real servers.

mod grpc;
mod sqlx;
mod transports;
