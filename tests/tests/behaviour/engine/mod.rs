//! The rules that all drivers share, where the model does not cover them.

mod cases;
mod combinations;
mod deadline;
mod effects;
mod facts;
mod inner_retries;
mod map_err;
mod stop;
mod waits;
mod writes;
