//! The code and the waits that ship, which the feature `testing` changes. `.ci/run` runs this and the model without it:
//!
//! `cargo test --package retry-tests --no-default-features --test shipped --test model`

#[path = "../behaviour/options/attempt_timeout.rs"]
mod attempt_timeout;
#[path = "../behaviour/options/budget.rs"]
mod budget;
#[path = "../behaviour/options/cancel.rs"]
mod cancel;
#[path = "../behaviour/options/control.rs"]
mod control;
#[path = "../behaviour/macros/shapes/mod.rs"]
mod shapes;
mod sizes;
#[path = "../behaviour/engine/stop.rs"]
mod stop;
