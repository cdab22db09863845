//! The snippets of `docs/other-clients.md`, one in each module, so that the tests run what the page shows.

pub mod postgres;
pub mod redis;
pub mod ureq;
pub mod websocket;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/other-clients.md")]
mod manual {}
