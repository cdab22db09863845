//! Runs the program in `src/bin/child.rs`.

use std::path::Path;
use std::process::{Command, Stdio};

use retry_tests::{millis, secs};

use crate::support::database::Database;

pub(crate) fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_child"));
    command.args(arguments);
    command
}

/// Starts a child on `database`, in its folder. Dropping it kills it.
pub(crate) fn spawn(database: &Database, arguments: &[&str]) -> tokio::process::Child {
    let mut command = tokio::process::Command::from(command(arguments));
    command
        .env("STORE", &database.url)
        .current_dir(database.folder())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap()
}

/// What a child printed before it ended.
pub(crate) async fn output(child: tokio::process::Child) -> String {
    String::from_utf8(child.wait_with_output().await.unwrap().stdout).unwrap().trim().to_owned()
}

/// The lines that children in `folder` have written, as words.
pub(crate) fn journal(folder: &Path) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(folder.join("journal")).unwrap_or_default();
    text.lines().map(|line| line.split(' ').map(String::from).collect()).collect()
}

/// Waits for a condition. The limit is only there to end a test that has failed.
pub(crate) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(millis(10)).await;
        }
    };
    tokio::time::timeout(secs(120), poll).await.expect("the condition came to hold");
}
