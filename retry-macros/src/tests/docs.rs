use std::io;
use std::time::Duration;

use proc_macro2::{Delimiter, Group};
use retry_runtime::Policy;
use retry_runtime::testing::{seed_jitter, skip_waits};
use retry_runtime_policy::parse_duration;

use super::tokens;
use crate::errors::Errors;
use crate::parse;

fn section(options: &str) -> String {
    section_with_body(options, "")
}

fn section_with_body(options: &str, body: &str) -> String {
    let mut errors = Errors::default();
    let options = parse::options(tokens(options), &mut errors);
    assert!(errors.is_empty());
    crate::document::section(&options, &Group::new(Delimiter::Brace, tokens(body)), false)
}

/// `30s` or `30s to 1m`, with the rounding undone.
fn range(cell: &str) -> std::ops::RangeInclusive<Duration> {
    let (low, high) = cell.split_once(" to ").unwrap_or((cell, cell));
    let rounding = Duration::from_micros(500);
    parse_duration(low).unwrap() - rounding..=parse_duration(high).unwrap() + rounding
}

#[test]
fn the_headline_reads_well() {
    let expected = "

# Retry policy

Retries errors that match `TransientHttpError`, for at most 8 attempts.

| Attempt | Wait before it | Time waited so far |
|--:|--:|--:|
| 1 | none | 0s |
| 2 | 30s | 30s |
| 3 | 1m | 1m30s |
| 4 | 2m | 3m30s |
| 5 | 4m | 7m30s |
| 6 | 8m | 15m30s |
| 7 | 16m | 31m30s |
| 8 | 32m | 1h3m30s |

- An error may ask for a longer wait. If it asks for more than 5h, the call ends.
";
    assert_eq!(section("exponential(30s), max_attempts = 8, on = TransientHttpError"), expected);
}

#[tokio::test(start_paused = true)]
async fn the_table_has_the_waits_that_a_run_makes() {
    seed_jitter(1);
    let curves = [
        "network",
        "linear(2h), max_attempts = 30",
        "fixed(30s)",
        "exponential(40s, factor = 1.3)",
        "batch, max_attempts = 1",
    ];
    let extras = [
        "",
        "deadline = 5h",
        "jitter",
        "jitter = full, max_delay = 3h",
        "jitter = decorrelated, deadline = 4h",
    ];
    for options in curves.iter().flat_map(|curve| extras.map(|extra| format!("{curve}, {extra}"))) {
        let fail = || async { Err::<(), _>(io::Error::from(io::ErrorKind::TimedOut)) };
        let (_, report) = skip_waits(options.parse::<Policy>().unwrap().run(fail)).await;
        let (text, waits) = (section(&options), report.waits());
        let mut listed = 0;
        for row in text.lines().filter(|line| line.starts_with('|')).skip(3) {
            let cells: Vec<_> = row.split('|').map(str::trim).collect();
            let last = cells[1].rsplit('–').next().unwrap().parse::<usize>().unwrap() - 1;
            let wait = range(cells[2].trim_end_matches(" each"));
            assert!(
                waits.iter().take(last).skip(listed).all(|made| wait.contains(made)),
                "{options}: {row}: {waits:?}"
            );
            assert!(
                waits.get(..last).is_none_or(|made| range(cells[3]).contains(&made.iter().sum())),
                "{options}: {row}"
            );
            listed = last;
        }
        // With jitter, the deadline may come sooner than the table's last row.
        assert!(
            waits.len() == listed || waits.len() < listed && options.ends_with("4h"),
            "{options}: {waits:?}"
        );
    }
}

#[test]
fn it_says_only_what_is_true_of_this_function() {
    for (options, true_here, false_here) in [
        ("fixed(30s), jitter = 10%, deadline = 2m", "| 2–5 | 27s to 33s each | 1m48s to 2m |", "5h"),
        ("fixed(30s), deadline = 2m", "for at most 5 attempts.", "10"),
        ("network, reset_after = 1m", "8 attempts in a row", "8 attempts."),
        ("network, breaker = &B", "is open, it waits", "at once"),
        ("fixed(1s), foreground, breaker = &B", "is open, it fails at once", "it waits"),
        ("reconnect, breaker = &B", "is open, it waits", "at once"),
        ("policy = P, breaker = &B", "is open, it makes no attempt", "at once"),
        ("network, attempt_timeout = 9s", "after 9s, and that is retried", "deadline"),
        ("network, attempt_timeout = 9s, idempotent = false", "that ends the call", "is retried"),
        ("network, fallback = cached", "a fallback gives the result", "idempotent"),
        ("network, max_attempts = 1", "Makes one attempt", "longer wait"),
        ("fixed(1s), foreground", "more than 1m,", "5h"),
        (
            "fixed(1s), foreground, case(on = A, fixed(2s), max_delay = 3s)",
            "than the policy allows",
            "than 1m",
        ),
        ("exponential(FIRST), max_attempts = Self::N", "for at most `Self::N` attempts", "|"),
        ("fixed(1s), foreground, deadline = 2500ms, hedge = 50ms", "at most 10 attempts", "3 attempts"),
        ("network, until = is_ready, fallback = cached", "failed with an error, a fallback", "effect"),
        ("network, idempotent = false, fallback = cached", "result, unless an attempt may", "last attempt"),
        ("fixed(1s), foreground, breaker = &B, fallback = cached", "to its fallback at once", "fails"),
        ("network, deadline = 1h, breaker = &B", "waits, if its deadline allows", "waits."),
        ("network, on = cause(A::B(n) if n > 1) | transient", "may exclude some", "and pass"),
        ("network, max_attempts = 1, until = is_ready", "one attempt", "also retries"),
        ("network, max_attempts = N, attempt_timeout = 9s", "after 9s.", "is retried"),
        ("network, max_attempts = 1, case(on = A, batch)", "2** makes no retry of transient", "1 attempt"),
        ("network, within = self.left()", "a deadline that is set at run time", "5h"),
        ("network, case(on = A, batch, reset_after = 5m)", "healthy for long enough", "5m."),
        ("fixed(Duration::from_secs(BASE + 1)), max_attempts = N + 1", "a fixed number of attempts", "+ 1"),
        ("exponential(FIRST)", "The first wait is `FIRST`, and each is 2 times", "30s"),
    ] {
        let text = section(options);
        assert!(text.contains(true_here) && !text.contains(false_here), "{options}: {text}");
    }
}

#[test]
fn it_mentions_progress_only_if_the_body_may_report_it() {
    let mentions = |body| section_with_body("network, context = cx", body).contains("progress");
    assert!(mentions("loop { cx.progress(); }") && mentions("download(cx).await"));
    assert!(!mentions("send(cx.idempotency_key()).await"));
}

#[test]
fn it_shows_no_private_code() {
    let text = section(
        "policy = self.secret, on = cause(Api::Busy(code) if code == self.secret), when = |e| self.secret(e), \
         until = secret, poll_after = secret, retry_after = secret, attempt_timeout = self.secret, within = self.secret, \
         hedge = self.secret(), wait_for = self.secret(), budget = &self.secret, breaker = &SECRET, cooldown = &self.secret, \
         cancel = self.secret(), control = &self.secret, on_retry = secret, fallback = secret, name = \"secret\", \
         recover(on = Api::Expired, with = self.secret(), shared = &self.secret)",
    );
    assert!(!text.to_lowercase().contains("secret"), "{text}");
    assert!(text.contains("match `cause(Api::Busy(code))` and pass the function's own test"), "{text}");
}

#[test]
fn the_users_text_stays_text() {
    let text = section(r#"network, on = Api::Code("a`` <script>")"#);
    assert!(text.contains(r#"match ``` Api::Code("a`` <script>") ```,"#), "{text}");
}

#[test]
fn the_section_follows_the_authors_docs_and_can_be_left_out() {
    let expand =
        |options| super::attribute(tokens(options), tokens("/** Mine. */ async fn f() -> R {}")).to_string();
    assert!(expand("network").split_once("Retry policy").is_some_and(|(before, _)| before.contains("Mine.")));
    assert!(!expand("network, doc = false").contains("Retry policy"));
}

#[test]
fn the_reference_has_a_section_and_an_example_for_every_option() {
    let sections: Vec<_> = include_str!("../../../docs/reference.md").split("\n### ").skip(1).collect();
    for name in parse::names() {
        let is_its_section = |section: &&&str| section.lines().next().unwrap().contains(&format!("`{name}`"));
        let section =
            sections.iter().find(is_its_section).unwrap_or_else(|| panic!("`{name}` has no section"));
        let mut examples = section.split("```").skip(1).step_by(2);
        assert!(examples.any(|example| example.contains(name)), "`{name}` has no example");
    }
}

#[test]
fn each_case_has_a_table_and_the_worst_case_is_stated() {
    let text = section(
        "exponential(1s), foreground, max_attempts = 3, on = Api::Server, fallback = cached, within = left, \
         case(on = Api::RateLimited, fixed(60s), max_attempts = 8), recover(on = Api::Unauthorized, with = self.refresh())",
    );
    let expected = "

# Retry policy

Retries by the first of these rules that fits the error, for a total of at most 10 attempts.

**Rule 1** retries errors that match `Api::RateLimited`, for at most 8 attempts.

| Attempt | Wait before it | Time waited so far |
|--:|--:|--:|
| 1 | none | 0s |
| 2–8 | 1m each | 7m |

**Rule 2** retries errors that match `Api::Server`, for at most 3 attempts.

| Attempt | Wait before it | Time waited so far |
|--:|--:|--:|
| 1 | none | 0s |
| 2 | 1s | 1s |
| 3 | 2s | 3s |

- An error may ask for a longer wait. If it asks for more than the policy allows, the call ends.
- If it runs out of attempts or time, a fallback gives the result.
- It gives up if a wait would end later than `left` after the start.
- It recovers from errors that match `Api::Unauthorized`, and then tries again at once. That counts as no attempt, and does not happen twice in a row.
";
    assert_eq!(text, expected);
    let many = section("fixed(10s), max_attempts = 30, case(on = A, fixed(1m), max_attempts = 11)");
    assert!(many.contains("a total of at most 30 attempts"), "{many}");
}

#[test]
fn a_policy_that_is_a_constant_is_linked() {
    assert!(section("policy = &config::UPLOADS").contains("limits of [`config::UPLOADS`]."));
}

#[test]
fn with_no_count_it_says_what_ends_the_call() {
    for (options, parts) in [
        (
            "reconnect, budget = &B",
            [
                "| 11 and later | 22.5s to 30s each |",
                "is not retried, its budget is spent, a deadline",
                "more than 5h",
            ],
        ),
        (
            "fixed(10s), max_attempts = unlimited, deadline = 1h",
            ["| 2 and later | 10s each |", "with no limit on the attempts", "later than 1h"],
        ),
        (
            "local_io, case(on = A, reconnect)",
            [
                "until one rule has used up its attempts",
                "`A`, with no limit on the attempts",
                "at most 3 attempts",
            ],
        ),
    ] {
        let text = section(options);
        assert!(parts.iter().all(|part| text.contains(part)) && !text.contains("4294967295"), "{text}");
    }
}
