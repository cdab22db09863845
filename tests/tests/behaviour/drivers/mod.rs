//! What is particular to each driver, and the scenarios that all of them must agree on.

pub(crate) mod middleware;
mod periodic;
mod runner;
mod scenarios;
mod streams;
