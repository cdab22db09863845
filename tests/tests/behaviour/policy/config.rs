//! Policies as people write them for other tools.

use retry_runtime::Policy;
use retry_tests::{millis, secs};

fn message(text: &str) -> String {
    text.parse::<Policy>().unwrap_err().to_string()
}

#[test]
fn keys_may_be_in_any_case_style() {
    let expected = Policy::local_io().max_attempts(4).max_retry_after(secs(60)).build();
    for text in
        ["localIo, maxAttempts = 4, maxRetryAfter = 1m", "LocalIO, MaxAttempts: 4, MAX-RETRY-AFTER: 1m"]
    {
        assert_eq!(text.parse(), Ok(expected), "{text}");
    }
    assert!(message("network, maxAttempts = 4, max_attempts = 5").contains("twice"));
}

#[test]
fn iso_8601_durations_of_a_fixed_length_are_read() {
    let deadline = |text| format!("fixed(1ms), foreground, deadline = {text}").parse::<Policy>();
    for (iso, ours) in
        [("PT30S", "30s"), ("pt0.25s", "250ms"), ("PT1H30M", "90m"), ("P1D", "1d"), ("P1DT2M", "24h2m")]
    {
        assert_eq!(deadline(iso).unwrap(), deadline(ours).unwrap());
    }
    for wrong in
        ["P1M", "P1Y", "P1W", "P30S", "PT1D", "PT5MS", "PT30", "PT-1S", "PT1S1M", "P1DT", "PT", "P", "PTS"]
    {
        let message = deadline(wrong).unwrap_err().to_string();
        assert!(message.contains(&format!("`{wrong}`")), "{message}");
    }
}

#[test]
fn a_duration_may_be_as_serde_writes_it() {
    let read = serde_json::from_value::<Policy>;
    let table = serde_json::json!({ "fixed": millis(10_500), "deadline": { "secs": "60" } });
    assert_eq!(read(table).unwrap(), Policy::fixed(millis(10_500)).deadline(secs(60)).build());
    for (wrong, cause) in [
        (r#"{"secs": 30, "millis": 5}"#, "`secs` and `nanos`"),
        (r#"{"nanos": 5}"#, "`secs`"),
        (r#"{"secs": -30}"#, "-30"),
        (r#"{"secs": 18446744073709551615, "nanos": 18446744073709551615}"#, "too long"),
    ] {
        let message =
            serde_json::from_str::<Policy>(&format!(r#"{{"fixed": {wrong}}}"#)).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn an_unknown_key_gets_a_suggestion_and_no_list() {
    for (key, help) in [
        ("maxRetries", "3 retries are `max_attempts = 4`"),
        ("forever", "`max_attempts = unlimited, max_delay = 30s`"),
        ("initialBackoff", "`exponential`"),
        ("maxAtempts", "did you mean `max_attempts`?"),
        ("jitter_factor", "did you mean `"),
        ("circuitBreaker", "`breaker` is not part of a policy"),
        ("timeout", "`attempt_timeout` is not part of a policy"),
        ("waitFor", "`wait_for` is not part of a policy"),
        ("patience", "the docs"),
    ] {
        let message = message(&format!("network, {key} = 3"));
        assert!(message.contains(help) && !message.contains("`linear`"), "{message}");
    }
}
