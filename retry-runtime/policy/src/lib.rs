//! The limits, schedule arithmetic and wording that `retry-runtime` and `retry-macros` share.
//!
//! The compile-time checks, the generated docs and the engine all read this crate, so they cannot
//! disagree. It is an implementation detail with no stable API: depend on `retry-runtime`.
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod check;
mod duration;
mod plan;
mod reader;
mod schedule;
mod text;
mod wording;

pub use check::Violation;
pub use duration::{DurationText, parse_duration};
pub use plan::{Curve, Field, Jitter, Plan};
pub use reader::{POLICY_OPTIONS, Reader};
pub use schedule::Band;
pub use text::{MAX_TEXT_BYTES, parse_plan};
pub use wording::{Unknown, repeated_option, unknown_option};
