//! Reads policies from text. It allocates, so a target with no operating system goes without.

mod duration;
mod foreign;
mod reader;
mod text;
mod wording;

pub use duration::parse_duration;
pub use reader::{POLICY_OPTIONS, PlanReader};
pub use text::{MAX_TEXT_BYTES, parse_plan, parse_stored_plan};
pub use wording::{Unknown, repeated_option, unknown_option};
