//! One stored call.

mod crashes;
mod finish;
mod guarantees;
mod holds;
mod races;
mod restore;
