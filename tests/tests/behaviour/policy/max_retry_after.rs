//! `max_retry_after`.

use std::io;
use std::time::Duration;

use retry_runtime::testing::{seed_jitter, skip_waits};
use retry_runtime::{Policy, retry};
use retry_tests::{Flaky, NO_WAITS, millis, secs};

async fn waits(policy: &str, hint: Duration) -> Vec<Duration> {
    let (policy, flaky) = (policy.parse::<Policy>().unwrap(), Flaky::down());
    let call = policy.runner().retry_after(move |_| Some(hint)).run(|| flaky.call());
    skip_waits(call).await.1.waits().to_vec()
}

#[tokio::test]
async fn it_takes_the_place_of_the_limit_that_other_options_imply() {
    for (options, longest) in [
        ("max_delay = 8s", 8),
        ("max_delay = 8s, max_retry_after = 2m", 120),
        ("max_delay = 1h, max_retry_after = 2m", 120),
        ("max_retry_after = 5h", 18_000),
    ] {
        let policy = format!("fixed(1s), foreground, max_attempts = 2, {options}");
        assert_eq!(waits(&policy, secs(longest)).await, [secs(longest)], "{options}");
        assert_eq!(waits(&policy, secs(longest) + millis(1)).await, NO_WAITS, "{options}");
    }
    assert_eq!(waits("fixed(10s), max_retry_after = 2m, deadline = 1m", secs(61)).await, NO_WAITS);
}

#[tokio::test]
async fn jitter_spreads_a_hint_but_passes_max_delay_only_where_the_hint_does() {
    seed_jitter(1);
    let policy = "fixed(1s), foreground, jitter, max_attempts = 30, max_delay = 8s, max_retry_after = 2m";
    for (hint, ceiling) in [(7, 8), (8, 10), (40, 50), (110, 120)] {
        let mut waits = waits(policy, secs(hint)).await;
        waits.sort();
        waits.dedup();
        assert!(waits.len() == 29 && secs(hint) <= waits[0] && waits[28] <= secs(ceiling), "{waits:?}");
    }
}

#[tokio::test]
async fn the_attribute_takes_a_literal_or_a_constant() {
    const LIMIT: Duration = secs(120);

    #[retry(local_io, max_delay = 20s, max_retry_after = 2m, retry_after = |_| Some(hint))]
    async fn literal(hint: Duration) -> io::Result<usize> {
        Flaky::down().step()
    }

    #[retry(local_io, max_delay = 20s, max_retry_after = LIMIT, retry_after = |_| Some(hint))]
    async fn constant(hint: Duration) -> io::Result<usize> {
        Flaky::down().step()
    }

    for (hint, expected) in [(LIMIT, &[LIMIT; 2][..]), (secs(121), &[])] {
        assert_eq!(skip_waits(literal(hint)).await.1.waits(), expected);
        assert_eq!(skip_waits(constant(hint)).await.1.waits(), expected);
    }
}

#[test]
fn it_is_checked_printed_and_read_back() {
    let policy = Policy::network().max_delay(secs(60)).max_retry_after(millis(120_050)).build();
    assert_eq!(
        policy.to_string(),
        "exponential(30s), max_attempts = 8, max_delay = 1m, max_retry_after = 2m0.05s"
    );
    assert_eq!(policy.to_string().parse(), Ok(policy));
    for (limit, cause) in [(secs(18_001), "5h"), (secs(0), "1ms")] {
        assert!(
            Policy::network().max_retry_after(limit).try_build().unwrap_err().to_string().contains(cause)
        );
    }
}
