//! `Policy` as a value: built, read, printed and run.

use std::io::{self, ErrorKind};
use std::time::Duration;

use fastrand::Rng;
use retry_runtime::{Budget, Control, GiveUp, Jitter, Policy, Status, WorkResult, retry};
use retry_tests::{Flaky, millis, secs, waits};
use tokio::time::sleep;

const HEADLINE: Policy = Policy::exponential(secs(30)).max_attempts(8).build();

/// A valid policy. Durations are spread over every magnitude, down to the nanosecond.
fn any_policy(rng: &mut Rng) -> Policy {
    let duration = |rng: &mut Rng| Duration::from_secs_f64(0.001 * 18e6_f64.powf(rng.f64()));
    loop {
        let mut builder = match rng.u8(..4) {
            0 => Policy::exponential(duration(rng)),
            1 => Policy::exponential(duration(rng)).factor(1.0 + 9.0 * rng.f64()),
            2 => Policy::linear(duration(rng)),
            _ => Policy::fixed(duration(rng)),
        };
        let jitters = [Jitter::Full, Jitter::Equal, Jitter::Decorrelated, Jitter::Percent(100.0 * rng.f64())];
        builder = builder.max_attempts(rng.u32(1..=30));
        builder = if rng.bool() { builder.foreground() } else { builder };
        builder = if rng.bool() { builder.max_delay(duration(rng)) } else { builder };
        builder = if rng.bool() { builder.jitter(jitters[rng.usize(..4)]) } else { builder };
        builder = if rng.bool() { builder.deadline(duration(rng) * 100) } else { builder };
        builder = if rng.bool() { builder.reset_after(duration(rng)) } else { builder };
        if let Ok(policy) = builder.try_build() {
            return policy;
        }
    }
}

#[test]
fn waits_never_shrink_overflow_or_pass_five_hours() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..5000 {
        let policy = any_policy(&mut rng);
        let waits: Vec<_> =
            (0..30).chain([63, 64, 1000, u32::MAX]).map(|index| policy.delay_for(index)).collect();
        assert!(
            waits.is_sorted() && waits[0] >= millis(1) && waits[33] <= secs(18_000),
            "{policy}: {waits:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn every_valid_policy_runs_within_its_limits() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..1000 {
        let (policy, flaky) = (any_policy(&mut rng), Flaky::down());
        let (_, report) = retry_runtime::testing::skip_waits(policy.run(|| flaky.call())).await;
        let floor = if policy.to_string().contains("foreground") { millis(1) } else { secs(10) };
        assert!(flaky.calls() <= policy.max_attempts() as usize, "{policy}");
        assert!(
            report.waits().iter().all(|wait| (floor..=secs(18_000)).contains(wait)),
            "{policy}: {report:?}"
        );

        let text = policy.to_string();
        let limit =
            |name| retry_runtime_policy::parse_duration(text.split_once(name)?.1.split(',').next()?).ok();
        let (cap, deadline) = (limit("max_delay = ").unwrap_or(secs(18_000)), limit("deadline = "));
        assert!(report.waits().iter().all(|wait| *wait <= cap), "{policy}: {report:?}");
        assert!(deadline.is_none_or(|deadline| report.total() <= deadline), "{policy}: {report:?}");
        // It stops early only where the next wait, at its longest, would pass the deadline.
        let previous = report.waits().last().copied().unwrap_or(policy.delay_for(0));
        let longest = match text.split_once("jitter = ") {
            Some((_, jitter)) if jitter.starts_with("decorrelated") => previous * 3,
            Some(_) => policy.delay_for(report.waits().len() as u32) * 2,
            None => policy.delay_for(report.waits().len() as u32),
        };
        let is_cut_short = deadline.is_some_and(|deadline| report.total() + longest.min(cap) > deadline);
        assert_eq!(flaky.calls(), report.waits().len() + 1, "{policy}");
        assert!(flaky.calls() == policy.max_attempts() as usize || is_cut_short, "{policy}: {report:?}");
    }
}

#[test]
fn printing_and_then_parsing_is_the_identity() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..5000 {
        let policy = any_policy(&mut rng);
        assert_eq!(policy.to_string().parse(), Ok(policy));
        assert_eq!(serde_json::from_value::<Policy>(serde_json::json!(policy)).unwrap(), policy);
    }
}

#[test]
fn no_text_panics_the_parser() {
    let pieces = [
        "exponential",
        "fixed",
        "network",
        "factor",
        "jitter",
        "max_attempts",
        "deadline",
        "(",
        ")",
        "=",
        ",",
        ":",
        " ",
        "\"",
        "'",
        "%",
        ".",
        "-",
        "_",
        "30",
        "0",
        "s",
        "h",
        "ms",
        "1e999",
        "NaN",
        "é",
        "\u{130}",
        "\0",
        "\n",
        "99999999999999999999999999999999999999999",
    ];
    let (mut rng, mut valid) = (Rng::with_seed(4), 0);
    for _ in 0..30_000 {
        let mut text = any_policy(&mut rng).to_string();
        for _ in 0..rng.usize(1..4) {
            let cuts: Vec<_> = text.char_indices().map(|(index, _)| index).chain([text.len()]).collect();
            let start = rng.usize(..cuts.len());
            let end = (start + rng.usize(..6)).min(cuts.len() - 1);
            text.replace_range(cuts[start]..cuts[end], pieces[rng.usize(..pieces.len())]);
        }
        match text.parse::<Policy>() {
            Ok(policy) => {
                valid += 1;
                assert_eq!(policy.to_string().parse(), Ok(policy), "{text:?}");
            }
            Err(error) => assert!(!error.to_string().contains(char::is_control), "{text:?}: {error}"),
        }
    }
    assert!(valid > 100, "the mutations reach the checks");
}

#[test]
fn text_as_people_type_it() {
    for text in [
        "network",
        " Exponential ( 30 s ) ,MAX_ATTEMPTS=8, ",
        "exponential(30sec), max-attempts: 8\r\n",
        "\u{feff}\"max attempts = 8, exponential('0.5 minutes', factor = 2.0)\"",
        "exponential = 30000ms\nmax_attempts = 8\njitter = none",
    ] {
        assert_eq!(text.parse(), Ok(HEADLINE), "{text:?}");
    }
}

#[test]
fn a_message_names_the_cause() {
    for (text, cause) in [
        ("", "needs a curve"),
        ("exponential(30)", "needs a unit"),
        ("exponential(1,5s)", "needs a unit"),
        ("exponential(30s", "parentheses"),
        ("exponential(30s) max_attempts = 3", "comma"),
        ("exponential(9s)", "`foreground`"),
        ("network, max_retries = 3", "3 retries are `max_attempts = 4`"),
        ("network, max_attempts = 31", "from 1 to 30"),
        ("network, jitter = NaN%", "above 0%"),
        ("network, on = _", "in the attribute"),
        ("network, batch", "exactly one"),
        (&format!("network{}", " ".repeat(4096)), "4 KiB"),
    ] {
        let message = text.parse::<Policy>().unwrap_err().to_string();
        assert!(message.contains(cause), "{text:?}: {message}");
    }
}

#[test]
fn config_files_hold_text_or_a_table_and_get_the_same_checks() {
    let read = |text: &str| {
        toml::from_str::<std::collections::HashMap<String, Policy>>(text).map(|table| table["p"])
    };
    assert_eq!(read("p = 'network'").unwrap(), HEADLINE);
    assert_eq!(read("[p]\nmax_attempts = 8\nexponential = '30 s'").unwrap(), HEADLINE);
    let json = r#"{"fixed": "5ms", "foreground": true, "jitter": "10%", "deadline": null}"#;
    let expected = Policy::fixed(millis(5)).foreground().jitter(Jitter::Percent(10.0)).build();
    assert_eq!(serde_json::from_str::<Policy>(json).unwrap(), expected);

    let built = Policy::fixed(secs(9)).try_build().unwrap_err().to_string();
    assert!(read("p = { fixed = '9s' }").unwrap_err().to_string().contains(&built));
    assert!(read("p = { fixed = 30 }").unwrap_err().to_string().contains("needs a unit"));
    assert!(read("p = { network = true, tries = 3 }").unwrap_err().to_string().contains("max_attempts"));
}

#[tokio::test(start_paused = true)]
async fn the_attribute_takes_a_policy_by_value_or_reference() {
    struct Client {
        policy: Policy,
    }

    impl Client {
        #[retry(policy = &self.policy)]
        async fn call(&mut self, flaky: &Flaky) -> io::Result<usize> {
            self.policy = HEADLINE;
            flaky.step()
        }
    }

    assert_eq!(waits!(policy = HEADLINE), waits!(network));
    let flaky = Flaky::down();
    Client { policy: "linear(1m), deadline = 4m".parse().unwrap() }.call(flaky).await.unwrap_err();
    assert_eq!(flaky.gaps(), [60, 120].map(secs), "the policy is read once, when the call starts");
}

#[tokio::test(start_paused = true)]
async fn run_retries_a_closure() {
    let flaky = Flaky::failing(2);
    assert_eq!(tokio::spawn(HEADLINE.run(|| flaky.call())).await.unwrap().unwrap(), 3);
    assert_eq!(flaky.gaps(), [30, 60].map(secs));
    assert!(matches!(HEADLINE.run(|| async { WorkResult::Retry }).await, WorkResult::Failure(_)));
    let flaky = Flaky::down();
    assert_eq!(HEADLINE.runner_when(|call| *call < 3).run(|| async { flaky.count() }).await, Err(3));
}

#[tokio::test(start_paused = true)]
async fn a_runner_has_the_attributes_controls() {
    async fn outcome(runner: retry_runtime::Runner<'_, io::Error>, lasts: u64) -> (u32, GiveUp) {
        let mut end = None;
        let attempt = || async move {
            sleep(secs(lasts)).await;
            Err::<(), _>(io::Error::from(ErrorKind::ConnectionReset))
        };
        runner
            .on_give_up(|_, info| end = Some((info.attempt(), info.reason())))
            .run(attempt)
            .await
            .unwrap_err();
        end.unwrap()
    }

    let (runner, budget, control) = (|| HEADLINE.runner(), Budget::new(2), Control::new());
    assert_eq!(outcome(runner().budget(&budget), 0).await, (3, GiveUp::BudgetExhausted));
    assert_eq!(outcome(runner().idempotent(false), 0).await, (1, GiveUp::NotIdempotent));
    assert_eq!(outcome(runner().when(|_| false), 0).await, (1, GiveUp::Permanent));
    assert_eq!(outcome(runner().retry_after(|_| Some(Duration::MAX)), 0).await, (1, GiveUp::HintTooLong));
    assert_eq!(outcome(runner().cancel(sleep(secs(45))), 0).await, (2, GiveUp::Cancelled));
    let timed = runner().when(|_| false).attempt_timeout(secs(1)).control(&control);
    assert_eq!(outcome(timed, 9).await, (8, GiveUp::AttemptsExhausted));
    assert!(matches!(control.status(), Status::Failed { reason: GiveUp::AttemptsExhausted, .. }));

    let flaky = Flaky::down();
    runner().inner_retries(false).run(|| HEADLINE.run(|| flaky.call())).await.unwrap_err();
    assert_eq!(flaky.calls(), 8);
}

#[tokio::test(start_paused = true)]
async fn a_runner_drops_the_error_before_it_waits() {
    let connection = std::sync::Arc::new(());
    let call = HEADLINE.runner_when(|_| true).run(|| async { Err::<(), _>(connection.clone()) });
    tokio::select! {
        _ = call => panic!("the first wait is 30s"),
        () = async {
            sleep(Duration::from_millis(500)).await;
            assert_eq!(std::sync::Arc::strong_count(&connection), 1);
        } => {}
    }
}
