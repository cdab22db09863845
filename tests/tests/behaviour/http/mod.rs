//! HTTP replies from real servers on loopback. Waits are skipped, since a paused clock would fire the clients' timeouts.

pub(crate) mod headers;
mod inner_requests;
mod keys;
mod matching;
mod payments;
mod redirects;
mod replies;
