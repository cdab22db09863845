//! Policies: their waits, their limits and their text.

mod config;
mod foreign_config;
mod max_retry_after;
mod schedules;
mod unlimited;
mod values;
