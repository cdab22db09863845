use std::convert::Infallible;
use std::io::{self, Result};

use retry_runtime::retry;
use retry_tests::{Flaky, recovers};

#[tokio::test(start_paused = true)]
async fn exits_inside_macros_are_retried() {
    macro_rules! or_return {
        ($result:expr) => {
            match $result {
                Ok(value) => value,
                Err(error) => return Err(error.into()),
            }
        };
    }

    #[retry(network, on = _)]
    async fn bails(flaky: &Flaky) -> anyhow::Result<usize> {
        match flaky.count() {
            Err(1) => anyhow::bail!("first"),
            other => anyhow::ensure!(other.is_ok(), "second"),
        }
        Ok(flaky.calls())
    }

    #[retry(network, on = io::Error)]
    async fn returns(flaky: &Flaky) -> anyhow::Result<String> {
        Ok(format!("{}", or_return!(flaky.call().await)))
    }

    recovers!(|flaky| bails(flaky), 3);
    recovers!(|flaky| returns(flaky), "3");
}

#[tokio::test(start_paused = true)]
async fn exits_inside_closures_and_blocks_stay_there() {
    #[retry(network)]
    async fn nested(flaky: &Flaky) -> Result<usize> {
        fn helper(text: &str) -> Option<usize> {
            Some(text.parse::<usize>().ok()? + 1)
        }
        let closure = |text: &str| -> Option<usize> { Some(helper(text)? + 1) };
        let block = async { Ok::<usize, std::num::ParseIntError>("x".parse::<usize>()? + 1) }.await;
        let labelled = 'found: {
            for n in 0..3 {
                if n == 2 {
                    break 'found n;
                }
            }
            0
        };
        Ok(flaky.call().await? + closure("x").unwrap_or(10) + block.unwrap_or(100) + labelled)
    }

    recovers!(|flaky| nested(flaky), 115);
}

#[tokio::test(start_paused = true)]
async fn a_body_that_never_succeeds_or_never_returns() {
    #[retry(network, max_attempts = 3)]
    async fn serve(flaky: &Flaky) -> Result<Infallible> {
        loop {
            flaky.call().await?;
        }
    }

    #[retry(network)]
    async fn panics(flaky: &Flaky) -> Result<()> {
        panic!("{:?}", flaky.count())
    }

    let flaky = Flaky::down();
    assert_eq!(serve(flaky).await.unwrap_err().to_string(), "failure 3");
    let flaky = Flaky::down();
    assert!(tokio::spawn(panics(flaky)).await.unwrap_err().is_panic());
    assert_eq!(flaky.calls(), 1, "a panic is never retried");
}

#[tokio::test(start_paused = true)]
async fn one_annotated_function_inside_another() {
    #[retry(network)]
    async fn outer(flaky: &Flaky) -> Result<usize> {
        #[retry(network, max_attempts = 2)]
        async fn inner(flaky: &Flaky) -> Result<usize> {
            flaky.call().await
        }
        inner(flaky).await
    }

    recovers!(|flaky| outer(flaky), 3);
}

#[tokio::test(start_paused = true)]
async fn names_like_the_generated_ones() {
    #[retry(network, deadline = 1h, context = cx)]
    async fn clash(
        flaky: &Flaky,
        __retry_call: u8,
        __retry_wait: u8,
        __retry_value: u8,
        attempt: u8,
    ) -> Result<u8> {
        let __retry_failure = flaky.call().await? as u8;
        Ok(__retry_call + __retry_wait + __retry_value + attempt + __retry_failure + cx.attempt() as u8)
    }

    recovers!(|flaky| clash(flaky, 1, 2, 3, 4), 16);
}

#[no_implicit_prelude]
mod without_prelude {
    #[::retry_runtime::retry(network, on = ::std::io::ErrorKind::TimedOut, attempt_timeout = 1s, until = |n| *n > 0)]
    pub(super) async fn call(flaky: &::retry_tests::Flaky) -> ::std::io::Result<usize> {
        flaky.call().await
    }
}

#[tokio::test(start_paused = true)]
async fn generated_code_needs_no_prelude() {
    recovers!(|flaky| without_prelude::call(flaky), 3);
}
