//! `retryctl` as a process, on real stores.

mod commands;
mod explain;
mod refusals;
mod support;
