//! Functions of every shape take the attribute. These modules are compiled in editions 2021 and 2024.

mod arguments;
mod bodies;
mod in_macros;
mod receivers;
mod signatures;
mod wrappers;
