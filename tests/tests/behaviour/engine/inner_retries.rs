//! `inner_retries = false` keeps layers of retries from multiplying.

use retry_runtime::{Budget, retry};
use retry_tests::Flaky;
use std::io::Result;

use crate::options::budget::spend;

#[retry(network, max_attempts = 4)]
async fn inner(flaky: &Flaky) -> Result<usize> {
    flaky.call().await
}

#[tokio::test(start_paused = true)]
async fn three_layers_of_four_attempts_make_four_calls() {
    #[retry(network, max_attempts = 4)]
    async fn middle(flaky: &Flaky) -> Result<usize> {
        inner(flaky).await
    }

    #[retry(network, max_attempts = 4, inner_retries = false)]
    async fn outer(flaky: &'static Flaky, spawn: bool) -> Result<usize> {
        if spawn { tokio::spawn(inner(flaky)).await? } else { middle(flaky).await }
    }

    let [nested, sibling, spawned] = [(); 3].map(|()| Flaky::down());
    let _ = tokio::join!(outer(nested, false), middle(sibling), outer(spawned, true));
    assert_eq!([nested, sibling, spawned].map(Flaky::calls), [4, 16, 16]);
}

#[test]
fn blocking_layers_do_not_multiply_either() {
    #[retry(fixed(1ms), foreground, max_attempts = 4, blocking, inner_retries = false)]
    fn outer(flaky: &Flaky) -> Result<usize> {
        spend(flaky, &Budget::new(99))
    }

    let flaky = Flaky::down();
    assert_eq!(outer(flaky).unwrap_err().to_string(), "failure 4");
}
