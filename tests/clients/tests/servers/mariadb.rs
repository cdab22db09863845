//! MariaDB has Postgres's code for a deadlock, but leaves the transaction in silence.

use retry_runtime::retry;
use sqlx::{Connection, Executor, MySqlConnection};

use crate::support::counted;
use crate::support::postgres::says;
use crate::support::process::{Server, folder, missing, program};

async fn start() -> Server {
    let (folder, is_root) = folder();
    let path = folder.path().display().to_string();
    let command = |name| {
        let mut command = program(name);
        command.args(["--no-defaults", &format!("--datadir={path}/data"), &format!("--tmpdir={path}")]);
        command.arg("--innodb-log-file-size=4M").args(is_root.then_some("--user=root"));
        command
    };
    let mut install = command("mariadb-install-db");
    install.args(["--auth-root-authentication-method=normal", "--skip-test-db"]);
    let output = install.output().unwrap_or_else(|error| missing(&install, &error));
    assert!(output.status.success(), "{output:?}");
    Server::start(folder, "ready for connections", |port| {
        let mut server = command("mariadbd");
        server.args([
            "--bind-address=127.0.0.1",
            &format!("--port={port}"),
            &format!("--socket={path}/socket"),
        ]);
        server
    })
    .await
}

const CREDIT: &str = "UPDATE bank.accounts SET balance = balance + 10 WHERE id = 2";

#[retry(local_io)]
async fn credit(transaction: &mut MySqlConnection) -> sqlx::Result<()> {
    transaction.execute(CREDIT).await.map(drop)
}

#[retry(local_io, on = _)]
async fn credit_whatever_happens(transaction: &mut MySqlConnection) -> sqlx::Result<()> {
    transaction.execute(CREDIT).await.map(drop)
}

/// Moves 10 from one balance of 100 to another by `credit`, while a second transaction moves 30 the other way.
///
/// Gives the result of `credit`, its retries, and the sum of the balances afterwards.
async fn deadlock(
    server: &Server,
    credit: impl AsyncFn(&mut MySqlConnection) -> sqlx::Result<()>,
) -> (sqlx::Result<()>, usize, i64) {
    let connect =
        async || MySqlConnection::connect(&format!("mysql://root@{}", server.address)).await.unwrap();
    let (mut victim, mut winner) = (connect().await, connect().await);
    // InnoDB rolls back the transaction that has written less, so the winner writes a hundred rows more.
    let begin = "CREATE OR REPLACE DATABASE bank; USE bank;
        CREATE TABLE accounts (id INT PRIMARY KEY, balance INT); INSERT INTO accounts VALUES (1, 100), (2, 100);
        CREATE TABLE ballast (n INT);
        BEGIN; INSERT INTO ballast SELECT seq FROM seq_1_to_100;
        UPDATE accounts SET balance = balance - 30 WHERE id = 2";
    winner.execute(begin).await.unwrap();
    victim.execute("BEGIN; UPDATE bank.accounts SET balance = balance - 10 WHERE id = 1").await.unwrap();

    let finish = winner.execute("UPDATE accounts SET balance = balance + 30 WHERE id = 1; COMMIT");
    let ((result, retries), finished) = tokio::join!(counted(credit(&mut victim)), finish);
    finished.unwrap();
    victim.execute(if result.is_ok() { "COMMIT" } else { "ROLLBACK" }).await.unwrap();
    let sum = sqlx::query_scalar("SELECT CAST(sum(balance) AS SIGNED) FROM accounts");
    (result, retries, sum.fetch_one(&mut winner).await.unwrap())
}

#[tokio::test]
async fn a_statement_that_loses_a_deadlock_is_not_retried() {
    let server = start().await;
    let (result, retries, sum) = deadlock(&server, credit).await;
    assert_eq!((says(&result.unwrap_err()), retries, sum), (("40001".into(), false, false), 0, 200));

    // This is the harm that a retry would do: the debit is rolled back, and the credit commits alone.
    let (result, retries, sum) = deadlock(&server, credit_whatever_happens).await;
    assert_eq!((result.is_ok(), retries, sum), (true, 1, 210));
}
