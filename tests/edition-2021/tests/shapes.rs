//! Every function shape again, under the capture and drop rules of edition 2021.

extern crate again as retry_runtime;

#[path = "../../tests/behaviour/macros/shapes/mod.rs"]
mod shapes;
