//! What `retry-macros` does to a function, as far as that shows when it runs.

mod advice;
mod expressions;
mod shapes;
