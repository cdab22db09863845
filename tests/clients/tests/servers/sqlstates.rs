//! Errors that Postgres itself raises when one of its timers runs out, read through sqlx.

use crate::support::eventually;
use crate::support::postgres::{connect, lock, run, says};

/// The error of a session that the server has ended after `setting`.
async fn ended_by(setting: &str) -> sqlx::Error {
    let (mut session, mut watcher) = (connect().await, connect().await);
    let pid: i32 = sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&mut session).await.unwrap();
    run(&mut session, setting).await.unwrap();
    eventually(async || {
        let row = sqlx::query("SELECT 1 FROM pg_stat_activity WHERE pid = $1").bind(pid);
        row.fetch_optional(&mut watcher).await.unwrap().is_none()
    })
    .await;
    run(&mut session, "SELECT 1").await.unwrap_err()
}

#[tokio::test]
async fn a_session_that_was_idle_too_long_is_transient() {
    assert_eq!(says(&ended_by("SET idle_session_timeout = 1").await), ("57P05".into(), true, false));
}

#[tokio::test]
async fn a_transaction_that_was_idle_too_long_is_transient() {
    let error = ended_by("BEGIN; SET idle_in_transaction_session_timeout = 1").await;
    assert_eq!(says(&error), ("25P03".into(), true, false));
}

#[tokio::test]
async fn a_lock_timeout_is_transient_and_had_no_effect() {
    let (_holder, query) = lock().await;
    let error = run(&mut connect().await, &format!("SET lock_timeout = 1; {query}")).await.unwrap_err();
    assert_eq!(says(&error), ("55P03".into(), true, true));
}
