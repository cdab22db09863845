//! What depends on the database itself.

mod application_pool;
mod migrate;
mod outages;
#[cfg(unix)]
mod postgres;
#[cfg(unix)]
mod relay;
