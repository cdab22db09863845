//! Real clients against real servers on loopback. `CONTRIBUTING.md` says what must be installed.

mod manual;
mod mariadb;
mod pgbouncer;
mod redis;
mod sqlstates;
mod support;
mod tokio_postgres;
mod ureq;
mod websocket;
