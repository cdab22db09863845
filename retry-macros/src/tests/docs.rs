use std::io;
use std::time::Duration;

use retry_policy::parse_duration;
use retry_runtime::Policy;
use retry_runtime::testing::{seed_jitter, skip_waits};

use super::tokens;
use crate::errors::Errors;
use crate::parse;

fn section(options: &str) -> String {
    let mut errors = Errors::default();
    let options = parse::options(tokens(options), &mut errors);
    assert!(errors.is_empty());
    crate::document::section(&options, "upload", false)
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

Retries failures that match `TransientHttpError`. Any other is returned at once.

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

Longest total wait: **1h3m30s** (not counting hints).

- At most 8 attempts, the first included.
- Waits are exponential: 30s, multiplied by 2 each time. The limits for background work are 10s and 5h.
- No jitter. No deadline.
- A hint such as `Retry-After` can lengthen a wait. One above 5h ends the call.
- Retries are logged as `upload` at `WARN`, with the error's text.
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
fn equal_rows_fold_and_every_control_is_described() {
    let text = section(
        "fixed(30s), jitter = 10%, deadline = 2m, reset_after = 1s, until = ready, retry_after = hint, attempt_timeout = 9s, \
         idempotent = false, budget = &B, inner_retries = false, cancel = pending::<()>(), control = &C, on_retry = a, \
         on_give_up = b, durable(store, key), when = |e| !e.is_fatal() && e.code > 1",
    );
    for phrase in [
        "| 2–5 | 27s to 33s each | 1m48s to 2m |",
        "deadline leaves room for fewer",
        "runs for 1s resets",
        "`ready`",
        "`hint`",
        "after `9s`",
        "Not idempotent",
        "`&B`",
        "Inner retries are off",
        "`pending::<()>()`",
        "`&C`",
        "`on_retry`",
        "`on_give_up`",
        "durable",
        "`|e| !e.is_fatal() && e.code > 1`",
    ] {
        assert!(text.contains(phrase), "{phrase}\n{text}");
    }
    assert!(section("exponential(FIRST), max_attempts = Self::N").contains("At most `Self::N` attempts"));
}

#[test]
fn the_users_text_stays_text() {
    let text = section(r#"network, name = "a`` <script>\n# Heading""#);
    assert!(text.contains("logged as ``` a`` <script> # Heading ``` at"), "{text}");
}

#[test]
fn the_section_follows_the_authors_docs_and_can_be_left_out() {
    let expand =
        |options| super::attribute(tokens(options), tokens("/** Mine. */ async fn f() -> R {}")).to_string();
    assert!(expand("network").split_once("Retry policy").is_some_and(|(before, _)| before.contains("Mine.")));
    assert!(!expand("network, doc = false").contains("Retry policy"));
}

#[test]
fn the_reference_has_a_row_for_every_option() {
    let reference = include_str!("../../../retry-runtime/docs/attribute.md");
    for name in parse::names() {
        let names_it = |line: &str| {
            [" =", "(", "`"]
                .iter()
                .any(|next| line.split(" | ").next().unwrap().contains(&format!("`{name}{next}")))
        };
        assert!(reference.lines().filter(|line| line.starts_with('|')).any(names_it), "`{name}` is missing");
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

Recovers from failures that match `Api::Unauthorized` with `self.refresh()`, once in a row, and tries again at once. That counts as no attempt.

The first case that matches takes a failure. Each has its own count, and the call stops when one runs out. In all there are at most **10 attempts** and **7m3s** of waits (not counting hints and resets).

## Case 1

Retries failures that match `Api::RateLimited`.

| Attempt | Wait before it | Time waited so far |
|--:|--:|--:|
| 1 | none | 0s |
| 2–8 | 1m each | 7m |

Longest total wait: **7m** (not counting hints).

- At most 8 attempts, the first included.
- Waits are fixed at 1m. The limits for foreground work are 1ms and 5h.

## Otherwise

Retries failures that match `Api::Server`. Any other is returned at once.
";
    assert!(text.starts_with(expected), "{text}");
    assert!(
        text.contains("| 3 | 2s | 3s |") && text.contains("`fallback`") && text.contains("`left`"),
        "{text}"
    );
    let many = section("fixed(10s), max_attempts = 30, case(on = A, fixed(1m), max_attempts = 11)");
    assert!(many.contains("**30 attempts** and **13m10s**"), "{many}");
}

#[test]
fn a_policy_that_is_a_constant_is_linked() {
    assert!(
        section("policy = &config::UPLOADS")
            .contains("the policy [`config::UPLOADS`]. To see them as a table")
    );
    assert!(section("policy = self.policy").contains("the policy `self.policy`."));
}

#[test]
fn with_no_count_it_says_what_ends_the_call() {
    for (options, parts) in [
        (
            "reconnect, budget = &B",
            [
                "| 11 and later | 22.5s to 30s each |",
                "a hint is too long, its budget is spent, a deadline",
                "above 5h",
            ],
        ),
        (
            "fixed(10s), max_attempts = unlimited, deadline = 1h",
            ["| 2 and later | 10s each |", "The deadline ends the call.", "The deadline is 1h"],
        ),
        (
            "local_io, case(on = A, reconnect)",
            [
                "no limit on the attempts in all",
                "- There is no limit on these attempts.\n",
                "At most 3 attempts",
            ],
        ),
    ] {
        let text = section(options);
        assert!(parts.iter().all(|part| text.contains(part)) && !text.contains("4294967295"), "{text}");
    }
}
