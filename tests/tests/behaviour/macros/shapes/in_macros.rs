use std::io;

use retry_runtime::retry;
use retry_tests::{Flaky, recovers, secs};

#[tokio::test(start_paused = true)]
async fn options_as_fragments() {
    macro_rules! declare {
        ($name:ident, $curve:ident, $first:literal, $cap:expr, $count:tt, $error:ty, $pattern:pat, $when:expr, $option:meta) => {
            #[retry($curve($first), max_delay = $cap, max_attempts = $count, on = $pattern | $error, when = $when, $option)]
            async fn $name(flaky: &Flaky) -> Result<usize, $error> {
                flaky.call().await
            }
        };
    }

    declare!(
        call,
        linear,
        30s,
        70s,
        4,
        io::Error,
        io::ErrorKind::NotFound | io::ErrorKind::TimedOut,
        |e| e.get_ref().is_some(),
        name = "call"
    );

    let flaky = Flaky::down();
    call(flaky).await.unwrap_err();
    assert_eq!(flaky.gaps(), [30, 60, 70].map(secs));
}

#[tokio::test(start_paused = true)]
async fn items_and_contexts_as_fragments() {
    macro_rules! annotate {
        ($cx:ident, $item:item) => {
            #[retry(network, context = $cx)]
            $item
        };
    }

    annotate!(
        cx,
        async fn call(flaky: &Flaky, text: String) -> io::Result<(u32, String)> {
            flaky.call().await.map(|_| (cx.attempt(), text))
        }
    );

    recovers!(|flaky| call(flaky, "a".into()), (3, "a".into()));
}

#[tokio::test(start_paused = true)]
async fn expression_fragments_keep_their_precedence() {
    struct Parts {
        name: String,
    }

    macro_rules! declare {
        ($sum:expr) => {
            #[retry(network, max_attempts = $sum * 1, when = |_| $sum * 2 == 6)]
            async fn plain(flaky: &Flaky) -> io::Result<usize> {
                flaky.call().await.map(|_| $sum * 2)
            }

            #[retry(network)]
            async fn rewritten(flaky: &Flaky, parts: Parts) -> io::Result<usize> {
                let _name = parts.name;
                flaky.call().await.map(|_| $sum * 2)
            }

            #[retry(network)]
            fn framed(flaky: &'static Flaky) -> impl std::future::Future<Output = io::Result<usize>> {
                let six = $sum * 2;
                async move { flaky.call().await.map(|_| six + $sum * 2) }
            }
        };
    }

    declare!(1 + 2);
    recovers!(|flaky| plain(flaky), 6);
    recovers!(|flaky| rewritten(flaky, Parts { name: String::new() }), 6);
    recovers!(|flaky| framed(flaky), 12);
}
