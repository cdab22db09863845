//! The limits, schedule arithmetic and wording that `retry-runtime` and `retry-macros` share.
//!
//! The compile-time checks, the generated docs and the engine all read this crate, so they cannot
//! disagree. It is an implementation detail with no stable API: depend on `retry-runtime`.
#![no_std]
#![forbid(unsafe_code)]

#[cfg(not(target_os = "none"))]
extern crate alloc;

mod check;
mod limits;
mod plan;
mod print;
#[cfg(not(target_os = "none"))]
mod read;
mod schedule;

pub use check::Violation;
pub use limits::*;
pub use plan::{Curve, Field, Jitter, Plan};
pub use print::DurationText;
#[cfg(not(target_os = "none"))]
pub use read::*;
pub use schedule::Band;
