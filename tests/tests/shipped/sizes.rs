//! What a call stores. Instructions and allocations are counted by the benchmarks.

use std::io::Result;

use retry_runtime::retry;
use retry_tests::{Flaky, secs};

#[test]
fn a_future_is_no_larger_than_a_hand_written_loop() {
    #[retry(exponential(30s), max_attempts = 8, on = std::io::Error)]
    async fn annotated(flaky: &Flaky) -> Result<usize> {
        flaky.call().await
    }

    async fn by_hand(flaky: &Flaky) -> Result<usize> {
        let mut attempt = 1_u32;
        loop {
            match flaky.call().await {
                Err(_) if attempt < 8 => attempt += 1,
                outcome => return outcome,
            }
            tokio::time::sleep(secs(15 << attempt)).await;
        }
    }

    assert!(size_of_val(&annotated(Flaky::down())) <= size_of_val(&by_hand(Flaky::down())));
}

#[test]
fn a_large_body_is_stored_once_and_layers_add_a_constant() {
    macro_rules! layers {
        ($inner:ident $outer:ident $($rest:ident)*) => {
            #[retry(network)]
            async fn $outer(flaky: &Flaky) -> Result<usize> {
                $inner(flaky).await
            }
            assert!(size_of_val(&$outer(Flaky::down())) <= size_of_val(&$inner(Flaky::down())) + 48);
            layers!($outer $($rest)*);
        };
        ($last:ident) => {};
    }

    macro_rules! large {
        ($($options:tt)*) => {{
            #[retry(network, $($options)*)]
            async fn large(flaky: &Flaky) -> Result<usize> {
                let buffer = [1_u8; 8192];
                flaky.call().await.map(|index| buffer[index].into())
            }
            assert!(size_of_val(&large(Flaky::down())) < 8192 + 1024, "{}", stringify!($($options)*));
        }};
    }

    large!(attempt_timeout = 1s, inner_retries = false, context = _cx, cancel = async {});
    large!();

    async fn base(flaky: &Flaky) -> Result<usize> {
        let buffer = [1_u8; 8192];
        flaky.call().await.map(|index| buffer[index].into())
    }

    layers!(base a b c d e f g h i j);
}
