//! The feature `testing`, as users test with it.

mod rehearsal;
mod skipping;
