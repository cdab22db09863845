//! Mistakes, their messages and their exit codes.

use std::fs;
use std::path::Path;

use crate::support::{Database, Run, assert_has, enqueue, on_both, retryctl};

on_both! {
    a_missing_store_is_not_created,
    an_older_store_is_not_upgraded,
    a_newer_store_is_refused,
    an_unknown_name_or_key_is_named,
    the_stores_password_is_never_printed,
}

const WRITES: [&[&str]; 4] = [
    &["replay", "mail", "a"],
    &["replay", "mail", "--all"],
    &["cancel", "mail", "a"],
    &["prune", "mail", "--older-than", "1d"],
];
const READS: [&[&str]; 2] = [&["list", "mail"], &["show", "mail", "a"]];

async fn a_missing_store_is_not_created(database: &Database) {
    for command in [&["status"][..]].into_iter().chain(WRITES).chain(READS) {
        assert_has(&database.retryctl(command).fails(1), "there is no retry store");
    }
    assert!(!database.sqlite_file().is_some_and(|file| file.exists()));
}

async fn an_older_store_is_not_upgraded(database: &Database) {
    let fixture =
        |name| fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures").join(name)).unwrap();
    match database.sqlite_file() {
        Some(file) => fs::write(file, fixture("format-1.sqlite")).unwrap(),
        None => database.execute(&String::from_utf8(fixture("format-1.postgres.sql")).unwrap()).await,
    }
    for command in WRITES.into_iter().chain(READS) {
        assert_has(&database.retryctl(command).fails(1), "has format version 1");
    }
    assert!(database.sqlite_file().is_none_or(|file| fs::read(file).unwrap() == fixture("format-1.sqlite")));
}

async fn a_newer_store_is_refused(database: &Database) {
    database.store().await.close().await;
    database.execute("UPDATE retry_migrations SET version = 99 WHERE version = 3").await;
    assert_has(&database.retryctl(&["status"]).fails(1), "version 99, from a newer release");
}

async fn an_unknown_name_or_key_is_named(database: &Database) {
    let store = database.store().await;
    assert_has(&database.retryctl(READS[0]).fails(3), "the store is empty");
    enqueue(&store, "a").await;
    for command in WRITES.into_iter().chain(READS) {
        let message = database.retryctl(command).arg("--json").fails(3);
        assert_eq!(message, "error: no record has the name `mail`; the store has `deliver`\n");
    }
    for command in ["show", "replay", "cancel"] {
        assert_has(
            &database.retryctl(&[command, "deliver", "b"]).fails(3),
            "`deliver` has no record with the key `b`",
        );
    }
}

async fn the_stores_password_is_never_printed(database: &Database) {
    database.store().await.close().await;
    let with_login = database.url.replacen("postgres@", "", 1).replacen("://", "://nobody:secret@", 1);
    let urls = [
        with_login.replacen(':', "x:", 1),
        with_login.replacen("secret", "secret/secret", 1),
        format!("{}x?password=secret", database.url),
        with_login,
    ];
    for url in &urls {
        for output in [
            retryctl(&["status", "--store", url]).fails(1),
            retryctl(&["status"]).env("RETRY_STORE", url).fails(1),
            retryctl(&["--help"]).env("RETRY_STORE", url).text(),
            retryctl(&[url, "status"]).fails(2),
            retryctl(&["status", url]).fails(2),
            retryctl(&["explain", url]).fails(2),
            database.retryctl(&["list", url]).fails(3),
        ] {
            assert!(!output.contains("secret"), "{output}");
        }
    }
}

#[test]
fn a_file_that_is_no_store_is_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let url = format!("sqlite://{}", file.path().display());
    for (content, message) in [("", "there is no retry store"), ("some notes", "is no SQLite file")] {
        fs::write(&file, content).unwrap();
        assert_has(&retryctl(&["status", "--store", &url]).fails(1), message);
        assert_eq!(fs::read_to_string(&file).unwrap(), content);
    }
}

#[test]
fn a_wrong_command_line_says_what_to_write() {
    for (arguments, message) in [
        (&["status"][..], "pass `--store URL` or set RETRY_STORE"),
        (&["statsu"], "a similar subcommand exists: 'status'"),
        (&["replay", "deliver"], "<KEY|--all>"),
        (&["replay", "deliver", "a", "--all"], "cannot be used with"),
        (&["prune", "deliver"], "--older-than <AGE>"),
        (&["prune", "deliver", "--older-than", "30"], "needs a unit"),
        (&["list", "deliver", "--state", "dead"], "pending, running, exhausted, unreadable"),
    ] {
        assert_has(&retryctl(arguments).fails(2), message);
    }
}

#[tokio::test]
async fn the_examples_in_the_help_are_understood() {
    let (database, help) = (Database::sqlite().await, retryctl(&["--help"]).text());
    database.store().await.close().await;
    let examples: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("  retryctl ")).collect();
    assert_eq!(examples.len(), 8);
    for example in examples {
        let (words, quoted) = example.split_once(" '").unwrap_or((example, ""));
        let arguments: Vec<_> = words.split(' ').chain(quoted.strip_suffix('\'')).collect();
        let output = database.retryctl(&arguments).output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 3)), "{example}: {output:?}");
    }
}
