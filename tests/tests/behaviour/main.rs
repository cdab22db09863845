//! The library as its users see it, a module for each topic.

mod budgets;
mod child;
mod classification;
mod database;
mod durable;
mod events;
mod network;
mod periodic;
mod platform;
mod policies;
mod runner;
mod scenarios;
mod schedules;
mod shapes;
mod sizes;
mod sql;
mod stopping;
mod waiting;
