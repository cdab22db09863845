//! The library as its users see it, a module for each topic.

mod shapes;
