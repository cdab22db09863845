//! Tracing events and metrics.

mod calls;
mod shared_state;
