//! Workers.

mod growth;
mod run_record;
mod serve;
mod slots;
mod wait_for;
