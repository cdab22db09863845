//! `explain`, whose figures are worked out here by hand.

use serde_json::json;

use crate::support::{Run, assert_has, retryctl};

#[test]
fn prints_the_bands_and_what_the_deadline_leaves() {
    assert_eq!(
        retryctl(&["explain", "Exponential(40 sec), jitter, deadline = 4m"])
            .env("RETRY_STORE", "none")
            .text(),
        "exponential(40s), max_attempts = 10, jitter = 25%, deadline = 4m\n\n\
         ATTEMPT  WAIT BEFORE IT  TIME WAITED SO FAR\n\
         1        none            0s\n\
         2        30s to 50s      30s to 50s\n\
         3        1m to 1m40s     1m30s to 2m30s\n\
         4        2m to 2m30s     3m30s to 4m\n\n\
         The deadline is 4m from the start: no wait ends past it.\n\
         It leaves room for 4 of the 10 attempts.\n\
         A hint such as `Retry-After` can lengthen a wait. One above 5h ends the call.\n"
    );
}

#[test]
fn json_has_seconds() {
    let explained =
        retryctl(&["explain", "linear(500ms), foreground, max_attempts = 3, jitter = equal"]).json();
    assert_eq!(explained["attempts"].as_array().unwrap().len(), 3);
    assert_eq!(
        explained["attempts"][2],
        json!({
            "attempt": 3, "wait_seconds": { "min": 0.5, "max": 1.0 }, "total_seconds": { "min": 0.75, "max": 1.5 },
        })
    );
}

#[test]
fn a_wrong_policy_gets_the_parsers_advice() {
    for (policy, advice) in
        [("fixed(1s)", "foreground"), ("netwrok", "network"), ("network, max_attempts = 31", "30")]
    {
        assert_has(&retryctl(&["explain", policy]).fails(2), advice);
    }
}

#[test]
fn an_unlimited_policy_says_what_its_waits_come_to() {
    let text = retryctl(&["explain", "reconnect"]).text();
    assert!(text.contains("There is no limit on the attempts. The waits come to 22.5s to 30s."), "{text}");
}
