//! Real servers on loopback. Waits are skipped, since a paused clock would fire the clients' timeouts.

mod grpc;
mod http;
mod payments;
mod server;
