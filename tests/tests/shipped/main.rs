//! The code and the waits that ship, which the feature `testing` changes. `.ci/run` runs this and the model without it:
//!
//! `cargo test --package retry-tests --no-default-features --test shipped --test model`

#[path = "../behaviour/shapes/mod.rs"]
mod shapes;
mod sizes;
