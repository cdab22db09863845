//! The library as its users see it, a module for each topic.

mod advice;
mod answers;
mod budgets;
mod child;
mod classification;
mod config;
mod database;
mod durable;
mod events;
mod hints;
mod middleware;
mod network;
mod periodic;
mod platform;
mod policies;
mod runner;
mod scenarios;
mod schedules;
mod shapes;
mod shared;
mod sizes;
mod skipping;
mod sql;
mod stopping;
mod waiting;
mod wrappers;
