//! The library as its users see it. The modules mirror the folders of `retry-runtime/src`.

mod classify;
mod drivers;
mod durable;
mod engine;
mod events;
mod http;
mod integrations;
mod macros;
mod options;
mod platform;
mod policy;
mod support;
mod testing;
