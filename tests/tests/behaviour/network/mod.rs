//! Real servers on loopback. Waits are skipped, since a paused clock would fire the clients' timeouts.

mod faulty;
mod grpc;
mod headers;
mod http;
mod keys;
mod matching;
mod payments;
mod redirects;
mod server;
mod transports;
