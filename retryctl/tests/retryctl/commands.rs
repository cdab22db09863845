//! What each command prints and changes.

use std::io::BufRead;
use std::process::Stdio;
use std::time::Duration;

use retry_runtime::durable::{Job, RecordState, Store};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::support::{DELIVER, Database, Run, assert_has, deliver, enqueue, exhaust, on_both, retryctl};

on_both! {
    status_counts_each_name_by_state,
    list_filters_and_goes_through_every_page,
    show_has_the_input_and_the_history,
    a_replay_keeps_the_input_and_the_idempotency_key,
    replay_all_takes_every_exhausted_or_unreadable_record_of_one_name,
    cancel_deletes_only_what_is_not_running_or_exhausted,
    prune_deletes_only_what_gave_up_long_enough_ago,
    stored_text_cannot_control_the_terminal,
    stored_passwords_are_hidden,
    a_time_past_the_calendar_is_printed,
}

/// Keys from `0000`, of which every third has given up.
async fn many(database: &Database, store: &Store, count: u32) {
    let enqueue = |key| DELIVER.enqueue(store, format!("{key:04}"), &"hook".into()).into_future();
    for enqueued in (0..count).map(enqueue).collect::<JoinSet<_>>().join_all().await {
        enqueued.unwrap();
    }
    let give_up =
        "UPDATE retry_records SET state = 'exhausted', reason = 'permanent' WHERE CAST(key AS INT) % 3 = 0";
    database.execute(give_up).await;
}

fn keys(records: &Value) -> Vec<u32> {
    records
        .as_array()
        .unwrap()
        .iter()
        .map(|record| record["key"].as_str().unwrap().parse().unwrap())
        .collect()
}

async fn status_counts_each_name_by_state(database: &Database) {
    let store = database.store().await;
    assert_eq!(database.retryctl(&["status"]).json(), json!([]));
    many(database, &store, 3).await;
    Job::new("mail").enqueue(&store, "a", &()).after(Duration::from_secs(3600)).await.unwrap();
    database.execute("UPDATE retry_records SET due_at = due_at - 7200000 WHERE key = '0001'").await;
    assert_has(
        &retryctl(&["status"]).env("RETRY_STORE", &database.url).text(),
        "NAME     PENDING  RUNNING  EXHAUSTED  UNREADABLE  OLDEST DUE\n\
         deliver  2        0        1          0           2h",
    );
    let status = database.retryctl(&["status"]).env("RETRY_STORE", "sqlite:").json();
    assert!((7200..7800).contains(&status[0]["oldest_due_seconds"].as_u64().unwrap()), "{status}");
    assert_eq!(
        status[1],
        json!({
            "name": "mail", "pending": 1, "running": 0, "exhausted": 0, "unreadable": 0, "oldest_due_seconds": null,
        })
    );
}

async fn list_filters_and_goes_through_every_page(database: &Database) {
    many(database, &database.store().await, 600).await;
    let list = |options: &[&str]| database.retryctl(&[&["list", "deliver"], options].concat());
    assert_eq!(keys(&list(&[]).json()), Vec::from_iter(0..600));
    assert_eq!(keys(&list(&["--state", "exhausted"]).json()), Vec::from_iter((0..600).step_by(3)));
    assert_eq!(keys(&list(&["--after", "0009", "--limit", "250"]).json()), Vec::from_iter(10..260));
    assert_eq!(keys(&list(&["--after", "0195", "--limit", "2", "--state", "exhausted"]).json()), [198, 201]);
    assert_eq!(list(&["--state", "running"]).json(), json!([]));
    assert_eq!(list(&["--state", "running"]).text(), "KEY  STATE  ATTEMPTS  DUE OR ENDED  LAST ERROR\n");
    let table = list(&[]).text();
    assert_eq!((table.lines().count(), table.matches("STATE").count()), (601, 1));
    assert_has(&table, "\n0599  pending    0         20");

    // More than a pipe holds, so it is still writing when the reader goes.
    let mut process = list(&["--json"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    std::io::BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let ended = process.wait_with_output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
}

async fn show_has_the_input_and_the_history(database: &Database) {
    exhaust(&database.store().await, "a", "refused").await;
    database.execute("UPDATE retry_records SET started_at = 86400000, due_at = 86461000").await;
    let mut shown = database.retryctl(&["show", "deliver", "a"]).json();
    let (history, key) = (shown["history"].take(), shown["idempotency_key"].take());
    let policy = "fixed(1ms), max_attempts = 2, foreground";
    assert_eq!(
        shown,
        json!({
            "name": "deliver", "key": "a", "state": "exhausted", "reason": "attempts_exhausted", "attempts": 2,
            "policy": policy, "started_at": "1970-01-02T00:00:00Z", "due_at": "1970-01-02T00:01:01Z",
            "deadline": null, "last_error": "refused", "input": "\"refused\"", "history": null,
            "idempotency_key": null,
        })
    );
    let (key, at) = (key.as_str().unwrap(), |index: usize| history[index]["at"].as_str().unwrap());
    assert_eq!(
        database.retryctl(&["show", "deliver", "a"]).text(),
        format!(
            "Name:             deliver\n\
             Key:              a\n\
             State:            exhausted\n\
             Reason:           no attempts are left\n\
             Attempts:         2\n\
             Policy:           {policy}\n\
             Started:          1970-01-02T00:00:00Z\n\
             Gave up:          1970-01-02T00:01:01Z\n\
             Idempotency key:  {key}\n\
             Last error:       refused\n\
             Input:            \"refused\"\n\n\
             ATTEMPT  FAILED                ERROR\n\
             1        {}  refused\n\
             2        {}  refused\n",
            at(0),
            at(1)
        )
    );
}

async fn a_replay_keeps_the_input_and_the_idempotency_key(database: &Database) {
    let store = database.store().await;
    exhaust(&store, "a", "refused").await;
    let before = store.get("deliver", "a").await.unwrap().unwrap();
    assert_eq!(database.retryctl(&["replay", "deliver", "a"]).text(), "1 record replayed\n");
    let after = store.get("deliver", "a").await.unwrap().unwrap();
    assert_eq!((after.state, after.attempts), (RecordState::Pending, 0));
    assert_eq!((after.input, after.idempotency_key), (before.input, before.idempotency_key));
    assert_has(
        &database.retryctl(&["replay", "deliver", "a"]).fails(1),
        "`a` is pending, and only an exhausted",
    );
}

async fn replay_all_takes_every_exhausted_or_unreadable_record_of_one_name(database: &Database) {
    let store = database.store().await;
    Job::new("mail").enqueue(&store, "3", &()).await.unwrap();
    many(database, &store, 600).await;
    database.execute("UPDATE retry_records SET state = 'unreadable' WHERE key = '0001'").await;
    assert_eq!(database.retryctl(&["replay", "deliver", "--all"]).json(), json!({ "replayed": 201 }));
    let counts: Vec<_> = store.summary().await.unwrap().iter().map(|it| (it.pending, it.exhausted)).collect();
    assert_eq!(counts, [(600, 0), (0, 1)]);
    assert_eq!(database.retryctl(&["replay", "deliver", "--all"]).text(), "0 records replayed\n");
}

async fn cancel_deletes_only_what_is_not_running_or_exhausted(database: &Database) {
    let (store, cancel) = (database.store().await, |key| database.retryctl(&["cancel", "deliver", key]));
    exhaust(&store, "exhausted", "refused").await;
    enqueue(&store, "pending").await;
    enqueue(&store, "aside").await;
    database.execute("UPDATE retry_records SET state = 'unreadable' WHERE key = 'aside'").await;
    assert_eq!(database.retryctl(&["list", "deliver", "--state", "unreadable"]).json()[0]["key"], "aside");
    assert_eq!(cancel("pending").text(), "1 record cancelled\n");
    assert_eq!(cancel("aside").json(), json!({ "cancelled": 1 }));
    assert_has(&cancel("exhausted").fails(1), "is exhausted, and only a pending");
    let while_running = || {
        assert_has(&cancel("running").fails(1), "is running, and only a pending");
        Ok(())
    };
    deliver(&store, "running", "hook".into(), &while_running).await.unwrap();
    assert!(store.list("deliver").await.unwrap().iter().map(|record| &record.key).eq(["exhausted"]));
}

async fn prune_deletes_only_what_gave_up_long_enough_ago(database: &Database) {
    let store = database.store().await;
    many(database, &store, 5).await;
    let age = "UPDATE retry_records SET written_at = written_at - 3 * 86400000 WHERE key < '0002'";
    database.execute(age).await;
    let prune = |age| database.retryctl(&["prune", "deliver", "--older-than", age]);
    assert_eq!(prune("4d").text(), "0 records pruned\n");
    assert_eq!(prune("2d").json(), json!({ "pruned": 1 }));
    assert_eq!(keys(&database.retryctl(&["list", "deliver"]).json()), [1, 2, 3, 4]);
}

async fn stored_text_cannot_control_the_terminal(database: &Database) {
    const TEXT: &str = "a\u{1b}[2J\r\n\t\u{7}\u{7f}\u{9b}\u{202e}\u{2028}é";
    let store = database.store().await;
    exhaust(&store, TEXT, TEXT).await;
    Job::new(TEXT).enqueue(&store, TEXT, &()).await.unwrap();
    let mut outputs = vec![
        database.retryctl(&["list", "other"]).fails(3),
        database.retryctl(&["replay", TEXT, TEXT]).fails(1),
    ];
    for command in [&["status"][..], &["list", "deliver"], &["show", "deliver", TEXT]] {
        outputs.extend([database.retryctl(command).text(), database.retryctl(command).arg("--json").text()]);
    }
    for output in &outputs {
        assert!(output.chars().all(|c| matches!(c, ' '..='~' | '\n' | 'é')), "{output:?}");
        assert_has(output, "[2J\\r\\n\\t");
    }
    assert_eq!(database.retryctl(&["list", "deliver"]).json()[0]["key"], TEXT);
}

async fn stored_passwords_are_hidden(database: &Database) {
    // Long enough that `list` cuts the error between the password and the host.
    let text = format!("cannot reach https://me:secret{}@hooks.test/in", "s".repeat(80));
    exhaust(&database.store().await, "a", &text).await;
    // Earlier releases stored an error's text as it was.
    database.execute(&format!("UPDATE retry_records SET last_error = '{text}'")).await;
    for command in [&["list", "deliver"][..], &["show", "deliver", "a"]] {
        for output in [database.retryctl(command).text(), database.retryctl(command).arg("--json").text()] {
            assert!(!output.contains("secret"), "{output}");
            assert_has(&output, "cannot reach https://hooks.test");
            assert!(!output.contains("://hooks.test/in"), "{output}");
        }
    }
}

async fn a_time_past_the_calendar_is_printed(database: &Database) {
    DELIVER.enqueue(&database.store().await, "a", &"hook".into()).after(Duration::MAX).await.unwrap();
    database.execute("UPDATE retry_records SET due_at = 9223372036854775807").await;
    assert_has(&database.retryctl(&["list", "deliver"]).text(), "9999-12-31T23:59:59Z");
}
