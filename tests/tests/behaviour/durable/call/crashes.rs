//! Crashes, kills and stalls of real processes. Their lease is one second.

use std::collections::HashSet;

use retry_runtime::GiveUp;
use retry_runtime::durable::{Job, RecordState};
use retry_tests::{millis, secs};
use tokio::time::sleep;

use crate::durable::{QUICK, leave_pending};
use crate::support::child::{eventually, journal, output, spawn};
use crate::support::database::{Database, on_both};

on_both! {
    a_crash_counts_as_an_attempt,
    a_restart_waits_only_the_remainder_on_the_first_terms,
    a_long_healthy_attempt_is_not_started_twice,
    #[cfg(unix)]
    a_success_that_comes_after_its_lease_finishes_the_work,
    a_record_that_kills_its_process_spends_no_others_attempts,
    several_processes_open_one_new_store,
    random_kills_lose_nothing,
    random_kills_and_stops_lose_no_job,
    a_daily_schedule_survives_restarts,
}

/// One column of the journal: attempt, cap, idempotency key, time, or time left.
fn column(database: &Database, index: usize) -> Vec<String> {
    journal(database.folder()).into_iter().map(|mut line| line.swap_remove(index)).collect()
}

async fn attempts_reach(database: &Database, count: usize) {
    eventually(async || journal(database.folder()).len() >= count).await;
}

fn release(database: &Database) {
    std::fs::write(database.folder().join("release"), "").unwrap();
}

async fn a_crash_counts_as_an_attempt(database: &Database) {
    for start in 1..=10 {
        let printed = output(spawn(database, &["call", QUICK, "abort"])).await;
        assert_eq!(printed.starts_with("Exhausted { attempts: 3"), start > 3, "{start}: {printed}");
    }
    assert_eq!(column(database, 0), ["1", "2", "3"]);
    assert_eq!(HashSet::<_>::from_iter(column(database, 2)).len(), 1);

    assert!(database.store().await.reset("job", "key").await.unwrap());
    assert_eq!(output(spawn(database, &["call", QUICK, "succeed"])).await, "ok");
    assert_eq!(column(database, 0)[3], "1");
    assert_eq!(HashSet::<_>::from_iter(column(database, 2)).len(), 2);
}

async fn a_restart_waits_only_the_remainder_on_the_first_terms(database: &Database) {
    let store = database.store().await;
    let mut first = spawn(database, &["call", "fixed(1h), max_attempts = 5, deadline = 90m", "fail"]);
    eventually(async || store.get("job", "key").await.unwrap().is_some_and(|it| it.last_error.is_some()))
        .await;
    first.kill().await.unwrap();
    database.age(3598).await;
    let due =
        store.get("job", "key").await.unwrap().unwrap().due_at.duration_since(std::time::UNIX_EPOCH).unwrap();

    // The new code would retry at once, 30 times. The first deadline allows no second wait of an hour.
    let second = output(spawn(database, &["call", "fixed(1ms), foreground, max_attempts = 30", "fail"]));
    assert_eq!(tokio::time::timeout(secs(120), second).await.unwrap(), "timed out");
    assert_eq!([column(database, 0), column(database, 1)], [["1", "2"], ["5", "5"]]);
    let [started, left] = [3, 4].map(|index| millis(column(database, index)[1].parse().unwrap()));
    assert!(
        started + millis(2) >= due && left > secs(1600) && left <= secs(1801),
        "{started:?} {due:?} {left:?}"
    );
    assert_eq!(
        store.get("job", "key").await.unwrap().unwrap().state,
        RecordState::Exhausted(GiveUp::DeadlineExceeded)
    );
}

async fn a_long_healthy_attempt_is_not_started_twice(database: &Database) {
    // The second blocks the only thread of its runtime.
    for (before, behaviour) in ["work", "block"].into_iter().enumerate() {
        let holder = spawn(database, &["call", QUICK, behaviour]);
        attempts_reach(database, before + 1).await;
        for _ in 0..2 {
            assert_eq!(output(spawn(database, &["call", QUICK, "succeed"])).await, "Elsewhere");
            sleep(secs(1)).await;
        }
        release(database);
        assert_eq!((&*output(holder).await, column(database, 0)), ("ok", vec!["1".into(); before + 1]));
        std::fs::remove_file(database.folder().join("release")).unwrap();
    }
}

#[cfg(unix)]
async fn a_success_that_comes_after_its_lease_finishes_the_work(database: &Database) {
    let frozen = spawn(database, &["call", QUICK, "freeze"]);
    attempts_reach(database, 1).await;
    assert_eq!(output(spawn(database, &["call", QUICK, "fail"])).await, "timed out");
    let store = database.store().await;
    assert_eq!(store.list("job").await.unwrap()[0].state, RecordState::Exhausted(GiveUp::AttemptsExhausted));

    let thaw = std::process::Command::new("sh")
        .arg("-c")
        .arg(format!("kill -CONT {}", frozen.id().unwrap()))
        .status();
    assert!(thaw.unwrap().success());
    assert_eq!((&*output(frozen).await, store.list("job").await.unwrap()), ("ok", vec![]));
    assert_eq!(column(database, 0), ["1", "2", "3"]);
}

async fn a_record_that_kills_its_process_spends_no_others_attempts(database: &Database) {
    let store = database.store().await;
    // A closure gets five tries of its own, after the two crashes that show that it may be the cause.
    for (place, reason, expected) in [("body", GiveUp::AttemptsExhausted, 4), ("closure", GiveUp::Store, 7)] {
        for key in 0..8 {
            Job::new("risky").enqueue(&store, key, &(key == 3)).replace().await.unwrap();
        }
        let mut crashes = 0;
        while !spawn(database, &["risky", place]).wait().await.unwrap().success() {
            crashes += 1;
            assert!(crashes <= expected, "{place}");
        }
        let left = store.list("risky").await.unwrap();
        let left: Vec<_> = left.iter().map(|it| (&*it.key, it.state)).collect();
        assert_eq!((left, crashes), (vec![("3", RecordState::Exhausted(reason))], expected));
    }
}

async fn several_processes_open_one_new_store(database: &Database) {
    for opener in [(); 8].map(|()| spawn(database, &["open"])) {
        assert_eq!(output(opener).await, "0");
    }
}

/// `RETRY_TEST_LONG=1` runs the long form.
async fn random_kills_lose_nothing(database: &Database) {
    const CAP: u32 = 5;
    let (keys, kills) = if std::env::var_os("RETRY_TEST_LONG").is_some() { (1000, 200) } else { (100, 20) };
    let (store, mut rng) = (database.store().await, fastrand::Rng::with_seed(5));
    for key in 0..keys {
        leave_pending(
            &store,
            &key.to_string(),
            &format!("fixed(20ms), foreground, max_attempts = {CAP}"),
            rng.u32(2..=7),
        )
        .await;
    }
    let mut workers = [(); 4].map(|()| spawn(database, &["work"]));
    for kill in 0..kills {
        // Paced by progress, so that on any machine the kills fall while there is work.
        attempts_reach(database, 2 * keys * kill / kills + 1).await;
        sleep(millis(rng.u64(..30))).await;
        let worker = &mut workers[rng.usize(..4)];
        assert!(worker.try_wait().unwrap().is_none(), "a worker ended by itself");
        worker.kill().await.unwrap();
        *worker = spawn(database, &["work"]);
    }
    eventually(async || {
        database.number("SELECT count(*) FROM retry_records WHERE state <> 'exhausted'").await == 0
    })
    .await;

    let (lines, exhausted) = (journal(database.folder()), store.list("task").await.unwrap());
    for key in (0..keys).map(|key| key.to_string()) {
        let attempts = |event: &str| -> Vec<u32> {
            lines
                .iter()
                .filter(|line| line[0] == event && line[1] == key)
                .map(|line| line[2].parse().unwrap())
                .collect()
        };
        let started = attempts("start");
        assert_eq!(attempts("overlap"), [0; 0], "{key}");
        assert!(
            started.is_sorted_by(|a, b| a < b) && started.iter().all(|attempt| (2..=CAP).contains(attempt)),
            "{key}: {started:?}"
        );
        match exhausted.iter().find(|record| record.key == key) {
            Some(record) => assert_eq!(record.attempts, CAP, "{key}"),
            None => assert!(!attempts("done").is_empty(), "{key} was lost"),
        }
    }
    assert!(!exhausted.is_empty() && exhausted.len() < keys);
}

/// Each process replaces its own keys with a later version, in shared commits, while all work on all keys.
async fn random_kills_and_stops_lose_no_job(database: &Database) {
    let versions = if std::env::var_os("RETRY_TEST_LONG").is_some() { 300 } else { 20 };
    let (store, mut rng) = (database.store().await, fastrand::Rng::with_seed(7));
    let start = async |owner: usize, version: usize| {
        let child = spawn(database, &["jobs", &owner.to_string(), &version.to_string()]);
        eventually(async || journal(database.folder()).contains(&vec!["ready".into(), version.to_string()]))
            .await;
        child
    };
    let mut children = [start(0, 0).await, start(1, 1).await, start(2, 2).await];
    for version in 3..versions {
        sleep(millis(rng.u64(..60))).await;
        let owner = if rng.bool() { 0 } else { rng.usize(..3) };
        assert!(children[owner].try_wait().unwrap().is_none(), "a worker ended by itself");
        if rng.bool() {
            children[owner].kill().await.unwrap();
        } else {
            // Waiting closes its standard input, which is its signal to stop.
            assert!(children[owner].wait().await.unwrap().success());
        }
        children[owner] = start(owner, version).await;
    }
    for mut child in children {
        assert!(child.wait().await.unwrap().success());
    }
    let _last = start(3, versions).await;
    eventually(async || store.summary().await.unwrap().is_empty()).await;

    // The last process only finishes the others' keys, and may not have stored its own yet.
    let mut lines = journal(database.folder());
    lines.retain(|line| line.len() == 3 && !line[1].starts_with("3-"));
    let seen = |event: &str, key: &str| {
        let lines = lines.iter().filter(|line| line[0] == event && line[1] == key);
        lines.map(|line| line[2].parse::<usize>().unwrap()).collect::<Vec<_>>()
    };
    let keys: HashSet<_> = lines.iter().filter(|line| line[0] == "stored").map(|line| &line[1]).collect();
    assert_eq!(keys.len(), 48);
    for key in keys {
        assert_eq!(seen("overlap", key), [0; 0], "{key}");
        assert!(seen("start", key).is_sorted(), "{key} ran old work after new");
        assert!(seen("done", key).last() >= seen("stored", key).last(), "{key} was lost");
    }
}

async fn a_daily_schedule_survives_restarts(database: &Database) {
    let count = |event: &str| column(database, 0).iter().filter(|line| *line == event).count();
    for start in 0..16 {
        let (processes, days) = ([(); 2].map(|()| spawn(database, &["daily"])), start * 5 / 24 + 1);
        eventually(async || count("ready") == 2 * (start + 1) && count("cycle") >= days).await;
        sleep(millis(100)).await;
        for mut process in processes {
            process.kill().await.unwrap();
        }
        assert_eq!(count("cycle"), days, "at hour {}", start * 5);
        database.age(5 * 3600).await;
    }
}
