//! The tower layer and the reqwest middleware. The model has the rules that all drivers share.

mod clients;
mod layer;
mod options;
mod probes;
mod server;

pub(crate) use server::{OK, Server, client};
