//! Which errors are retried, and how an error is found among causes.

mod matching;
mod wrappers;
