//! What a rehearsal says when it fails.

use std::io::Result;

use retry_runtime::testing::rehearse;
use retry_runtime::{retry, retrying};

use super::{Counter, failure};

const LINE_OF_PAY: u32 = line!() + 2;

#[retry(network)]
async fn pay(bank: &Counter) -> Result<u32> {
    tokio::task::yield_now().await;
    bank.add().await
}

#[retry(network, idempotent = false)]
async fn check_out(bank: &Counter) -> Result<u32> {
    pay(bank).await
}

#[tokio::test]
async fn it_names_the_cut_its_place_and_how_to_run_it() {
    let mut runs = 0;
    let rehearsal = rehearse(async || {
        runs += 1;
        assert!(check_out(&Counter::default()).await.unwrap() == 1, "charged twice");
    });
    let message = failure(rehearsal).await;
    println!("{runs} runs");
    for part in [
        &format!("the rehearsal at {}:", file!()),
        "`pay` is not safe to repeat.",
        &format!("call 1 of `pay`, at {}:{LINE_OF_PAY}:1, inside `check_out`", file!()),
        "attempt 1 was dropped at wake-up 2 of 2",
        "\n    charged twice\n",
        "Look there for:",
        "RETRY_REHEARSE='pay/1/1/2' cargo test",
    ] {
        assert!(message.contains(part), "{part}: {message}");
    }
}

#[test]
fn the_variable_runs_only_that_cut() {
    let run = |value| {
        let test = "testing::rehearsal::messages::it_names_the_cut_its_place_and_how_to_run_it";
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        let output =
            command.args([test, "--exact", "--nocapture"]).env("RETRY_REHEARSE", value).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    for (value, expected) in [
        ("", "4 runs"),
        ("pay/1/1/2", "3 runs"),
        ("another test's/1/1/1", "4 runs"),
        ("pay/1/1/1", "the rehearsal has passed: it has cut at 1 of 2 points, as RETRY_REHEARSE asks"),
        ("pay/9/1/1", "4 runs"),
        ("pay/1/1/9", "no later run came to pay/1/1/9"),
        ("pay", "write what a failed rehearsal has printed"),
        ("pay/1/1/x", "`x` is no number"),
    ] {
        let output = run(value);
        assert!(output.contains(expected), "{value}: {output}");
    }
}

#[tokio::test]
async fn a_cut_is_not_blamed_for_the_scenarios_own_faults() {
    let message = failure(rehearse(async || Err("no such bank"))).await;
    assert!(message.contains("fails as it is") && message.contains("no such bank"), "{message}");

    let shared = Counter::default();
    let message = failure(rehearse(async || assert_eq!(pay(&shared).await.unwrap(), 1))).await;
    assert!(
        message.contains("from then on also with none") && message.contains("Make all state inside"),
        "{message}"
    );

    let mut is_first = true;
    let once = async || {
        assert!(std::mem::take(&mut is_first));
        pay(&Counter::default()).await.map(drop)
    };
    assert!(failure(rehearse(once)).await.contains("has passed once, and now fails with no cut"));
}

#[tokio::test]
async fn it_fails_if_there_is_nothing_to_cut() {
    assert!(failure(rehearse(async || {})).await.contains("has made no retrying call"));
    let message =
        failure(rehearse(async || retrying!(network, name = "ready", async || Result::Ok(())).await)).await;
    assert!(message.contains("    ready at ") && message.contains("yield_now"), "{message}");
}

#[tokio::test]
async fn a_rehearsal_inside_another_is_refused() {
    let nested = rehearse(async || drop(rehearse(async || {}).await));
    assert!(failure(nested).await.contains("await each rehearsal by itself"));
}

#[tokio::test]
#[ignore = "waits for ten seconds; `.ci/run` runs it"]
async fn a_scenario_that_hangs_after_a_cut_fails() {
    let rehearsal = rehearse(async || {
        let permits = tokio::sync::Semaphore::new(1);
        retrying!(network, async || {
            permits.acquire().await.unwrap().forget();
            Counter::default().add().await.map(drop)
        })
        .await
    });
    assert!(failure(rehearsal).await.contains("it has not ended after 10s"));
}
