//! The retry sections of other tools' config files, pasted where a policy belongs.

use retry_runtime::{Policy, retry};
use retry_tests::{Flaky, millis};
use serde_json::{Value, json};

const GRPC: &str = r#"{
    "methodConfig": [{
        "waitForReady": true,
        "retryPolicy": {
            "maxAttempts": 5,
            "initialBackoff": "0.1s",
            "maxBackoff": "1s",
            "backoffMultiplier": 3,
            "retryableStatusCodes": ["UNAVAILABLE", "ABORTED"]
        }
    }, {
        "hedgingPolicy": { "maxAttempts": 3, "hedgingDelay": "0.5s", "nonFatalStatusCodes": ["UNAVAILABLE"] }
    }],
    "retryThrottling": { "maxTokens": 10, "tokenRatio": 0.1 }
}"#;

const ENVOY: &str = r#"{
    "retry_policy": {
        "retry_on": "5xx,reset,retriable-status-codes",
        "num_retries": 4,
        "per_try_timeout": "2s",
        "per_try_idle_timeout": "1s",
        "retriable_status_codes": [409, 429],
        "retriable_headers": [{}],
        "retry_host_predicate": [{}],
        "host_selection_retry_max_attempts": 3,
        "retry_back_off": { "base_interval": "0.025s", "max_interval": "0.15s" },
        "rate_limited_retry_back_off": { "reset_headers": [{}] }
    },
    "hedge_policy": { "hedge_on_per_try_timeout": true }
}"#;

const TEMPORAL: &str = r#"
    startToCloseTimeout = "30s"
    scheduleToCloseTimeout = "10m"
    heartbeatTimeout = "5s"

    [retryPolicy]
    initialInterval = "1s"
    backoffCoefficient = 2.0
    maximumInterval = "5s"
    maximumAttempts = 5
    nonRetryableErrorTypes = ["InvalidAccount"]
"#;

const RESILIENCE4J: &str = r#"
    baseConfig = "default"
    maxAttempts = 4
    waitDuration = "10s"
    enableExponentialBackoff = true
    exponentialBackoffMultiplier = 1.5
    exponentialMaxWaitDuration = "20s"
    enableRandomizedWait = false
    randomizedWaitFactor = 0.5
    retryExceptions = ["java.io.IOException"]
    ignoreExceptions = ["com.example.BusinessException"]
    retryExceptionPredicate = "com.example.IsBusy"
    resultPredicate = "com.example.IsPending"
    failAfterMaxAttempts = true
"#;

const SPRING: &str = r#"
    [retry]
    enabled = true
    max-attempts = 4
    initial-interval = "1000ms"
    multiplier = 3.0
    max-interval = "5s"
    stateless = true
    retryFor = ["java.io.IOException"]
    noRetryFor = ["java.lang.IllegalStateException"]
"#;

/// What a message must say, and the keys that it must say it of.
const ADVICE: &[(&str, &str)] = &[
    ("write `exponential`", "initialBackoff base_interval initialInterval initial-interval"),
    ("write the first wait as `exponential`", "enableExponentialBackoff"),
    ("write `fixed`", "waitDuration"),
    ("write `factor`", "backoffMultiplier backoffCoefficient exponentialBackoffMultiplier multiplier"),
    ("write `max_delay`", "maxBackoff max_interval maximumInterval exponentialMaxWaitDuration max-interval"),
    ("3 retries are `max_attempts = 4`", "num_retries"),
    ("3 tries (2 retries) are `max_attempts = 3`", "maximumAttempts"),
    ("write `jitter`", "enableRandomizedWait randomizedWaitFactor"),
    ("write `deadline`", "scheduleToCloseTimeout"),
    ("write `attempt_timeout`", "per_try_timeout per_try_idle_timeout startToCloseTimeout heartbeatTimeout"),
    ("write `on`", "retryableStatusCodes nonFatalStatusCodes retry_on retriable_status_codes"),
    ("write `on`", "retryExceptions retryFor"),
    ("write `when`, as in", "retriable_headers retryExceptionPredicate"),
    ("not what to leave out", "nonRetryableErrorTypes ignoreExceptions noRetryFor"),
    ("write `until`", "resultPredicate"),
    ("write `wait_for`", "waitForReady"),
    ("write `hedge`", "hedgingPolicy hedgingDelay hedge_policy hedge_on_per_try_timeout"),
    ("write `budget`", "retryThrottling maxTokens tokenRatio"),
    ("move those inside this one out of it", "methodConfig retryPolicy retry_policy retry"),
    ("write its `base_interval` as `exponential`", "retry_back_off"),
    ("are obeyed by default", "rate_limited_retry_back_off reset_headers"),
    ("chooses its own host", "retry_host_predicate host_selection_retry_max_attempts"),
    ("`max_attempts = 1` turns retries off", "enabled"),
    ("nothing here does the same", "baseConfig failAfterMaxAttempts stateless"),
];

/// Every key of the tables in `value`, at any depth, with its value.
fn entries(value: &Value) -> Vec<(String, Value)> {
    match value {
        Value::Object(table) => table.clone().into_iter().chain(table.values().flat_map(entries)).collect(),
        Value::Array(list) => list.iter().flat_map(entries).collect(),
        _ => Vec::new(),
    }
}

fn entries_of(section: &str) -> Vec<(String, Value)> {
    entries(&serde_json::from_str(section).unwrap_or_else(|_| toml::from_str(section).unwrap()))
}

/// The entries of all the tools, but for the one option that they spell as we do.
fn foreign_entries() -> impl Iterator<Item = (String, Value)> {
    let all = [GRPC, ENVOY, TEMPORAL, RESILIENCE4J, SPRING].into_iter().flat_map(entries_of);
    all.filter(|(key, _)| !matches!(&**key, "maxAttempts" | "max-attempts"))
}

/// What is said of a policy with this entry, in JSON and in TOML. TOML's quotation of the file is left out.
fn messages(key: &str, value: &Value) -> [String; 2] {
    let table = json!({ "network": true, key: value });
    [
        serde_json::from_str::<Policy>(&table.to_string()).unwrap_err().to_string(),
        toml::from_str::<Policy>(&toml::to_string(&table).unwrap()).unwrap_err().message().to_owned(),
    ]
}

#[test]
fn each_key_is_named_with_its_advice_whatever_its_value() {
    for (key, value) in foreign_entries() {
        let advice = ADVICE.iter().find(|(_, keys)| keys.split(' ').any(|it| it == key)).expect(&key).0;
        for value in [value, json!([1, 2]), json!({ "seconds": [1] })] {
            for message in messages(&key, &value) {
                assert!(message.contains(&format!("`{key}`")) && message.contains(advice), "{message}");
                assert!(!message.contains("did you mean"), "{message}");
            }
        }
    }
}

#[test]
fn a_key_with_no_advice_is_named_and_gets_no_guess() {
    for key in ["loadBalancingConfig", "retry_options_predicates", "scheduleToStartTimeout", "listeners"] {
        for message in messages(key, &json!(["a"])) {
            assert!(message.contains(&format!("`{key}`")) && !message.contains("did you mean"), "{message}");
        }
    }
}

#[test]
fn an_unknown_key_may_be_null() {
    for (key, _) in foreign_entries() {
        let read = serde_json::from_str::<Policy>(&json!({ "network": true, &key: null }).to_string());
        assert_eq!(read.expect(&key), Policy::network().build());
    }
}

#[test]
fn a_known_key_with_a_list_or_a_table_is_named() {
    for (key, ours) in
        [("maxAttempts", "`max_attempts`"), ("max-delay", "`max_delay`"), ("jitter", "`jitter`")]
    {
        for value in [json!([3]), json!({ "value": 3 })] {
            for message in messages(key, &value) {
                assert!(message.contains(ours), "{message}");
            }
        }
    }
}

/// The policy that these keys of a section make, once each has the name that its message gives. `more` is what the
/// messages leave to the reader.
fn mended(section: &str, keys: &str, more: Value) -> Policy {
    let (entries, mut table) = (entries_of(section), more);
    for key in keys.split(' ') {
        let (_, value) = entries.iter().find(|(it, _)| it == key).expect(key);
        let ours = match serde_json::from_value::<Policy>(json!({ "network": true, key: value })) {
            Ok(_) => key.to_owned(),
            Err(error) => error.to_string().split('`').nth(3).expect(key).to_owned(),
        };
        table[ours] = value.clone();
    }
    serde_json::from_value(table).unwrap()
}

async fn check(policy: Policy, waits_in_ms: &[u64]) {
    #[retry(policy = policy)]
    async fn fail(policy: Policy, flaky: &Flaky) -> std::io::Result<usize> {
        flaky.step()
    }
    let flaky = Flaky::down();
    fail(policy, flaky).await.unwrap_err();
    assert_eq!(flaky.gaps(), waits_in_ms.iter().copied().map(millis).collect::<Vec<_>>(), "{policy}");
}

/// The waits are each tool's before its jitter.
#[tokio::test(start_paused = true)]
async fn a_mended_policy_waits_as_the_other_tool_would() {
    let foreground = || json!({ "foreground": true });

    let keys = "maxAttempts initialBackoff maxBackoff backoffMultiplier";
    check(mended(GRPC, keys, foreground()), &[100, 300, 900, 1000]).await;

    // Envoy draws each wait from below a growing bound. The first bound, the cap and the count carry over.
    let more = json!({ "foreground": true, "max_attempts": 4 + 1 });
    check(mended(ENVOY, "base_interval max_interval", more), &[25, 50, 100, 150]).await;

    let keys = "initialInterval backoffCoefficient maximumInterval maximumAttempts scheduleToCloseTimeout";
    check(mended(TEMPORAL, keys, foreground()), &[1000, 2000, 4000, 5000]).await;

    check(mended(RESILIENCE4J, "maxAttempts waitDuration", json!({})), &[10_000; 3]).await;
    let keys = "maxAttempts exponentialBackoffMultiplier exponentialMaxWaitDuration";
    check(mended(RESILIENCE4J, keys, json!({ "exponential": "10s" })), &[10_000, 15_000, 20_000]).await;

    let keys = "max-attempts initial-interval multiplier max-interval";
    check(mended(SPRING, keys, foreground()), &[1000, 3000, 5000]).await;
}

#[test]
fn each_example_in_the_advice_is_accepted() {
    let table = include_str!("../../../../retry-runtime/policy/src/read/foreign.rs");
    let compiled = [
        include_str!("../../../../ui-tests/tests/advice/mended/foreign.rs"),
        include_str!("../macros/advice.rs"),
    ];
    let code: Vec<_> = compiled.iter().flat_map(|it| it.lines()).filter(|it| !it.starts_with("//")).collect();
    let examples: Vec<_> = table.split('`').skip(1).step_by(2).filter(|it| it.contains(['=', '('])).collect();
    assert!(examples.len() > 20, "{examples:?}");
    for example in examples {
        let is_policy = |text: &str| text.parse::<Policy>().is_ok();
        let is_compiled = code.iter().any(|line| line.contains(example.trim_end_matches('…')));
        let has_policy_option =
            retry_runtime_policy::PlanReader::name_of(example.split(['=', '(']).next().unwrap()).is_ok();
        match has_policy_option {
            true => assert!(is_policy(example) || is_policy(&format!("network, {example}")), "{example}"),
            false => assert!(is_compiled, "no mended program has `{example}`"),
        }
    }
}
