//! Functions of every shape take the attribute. These modules are compiled in editions 2021 and 2024.

mod arguments;
mod blocks;
mod bodies;
mod conversions;
mod defaults;
mod in_macros;
mod parts;
mod receivers;
mod signatures;
mod wrappers;
