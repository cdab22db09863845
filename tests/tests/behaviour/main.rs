//! The library as its users see it, a module for each topic.

mod child;
mod classification;
mod database;
mod durable;
mod events;
mod network;
mod periodic;
mod policies;
mod schedules;
mod shapes;
mod sizes;
mod sql;
mod stopping;
mod waiting;
