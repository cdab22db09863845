//! The servers, databases and processes that the tests share.

pub(crate) mod child;
pub(crate) mod database;
pub(crate) mod faulty;
pub(crate) mod http_server;
pub(crate) mod scripted;
pub(crate) mod timed;
