//! The attribute on an `impl` block.

use std::future::Future;
use std::io::{ErrorKind, Result};

use async_trait::async_trait;
use retry_runtime::{Policy, retry};
use retry_tests::{Flaky, recovers, secs};

struct Client {
    flaky: &'static Flaky,
    policy: Policy,
}

fn client(flaky: &'static Flaky) -> Client {
    Client { flaky, policy: Policy::local_io().build() }
}

#[retry(exponential(10s, factor = 3), max_attempts = 4, max_delay = 1m, on = ErrorKind::TimedOut, context = cx)]
impl Client {
    const OTHER: u32 = 2;

    #[retry]
    async fn as_the_block(&self) -> Result<u32> {
        self.flaky.call().await.map(|_| cx.attempt())
    }

    #[retry(max_attempts = Self::OTHER)]
    async fn fewer(&self) -> Result<usize> {
        self.flaky.call().await
    }

    #[retry_runtime::retry(factor = 2)]
    async fn slower(&self) -> Result<usize> {
        self.flaky.call().await
    }

    #[retry(batch)]
    async fn with_a_preset(&self) -> Result<usize> {
        self.flaky.call().await
    }

    #[cfg_attr(test, inline, retry(policy = self.policy))]
    async fn with_a_policy(&self) -> Result<usize> {
        self.flaky.call().await
    }

    #[retry(on = ErrorKind::NotFound)]
    async fn on_another_error(&self) -> Result<usize> {
        self.flaky.call().await
    }

    async fn left_alone(&self) -> Result<usize> {
        self.flaky.call().await
    }
}

/// The waits of a call that never succeeds, in seconds.
async fn waits<T, F: Future<Output = Result<T>>>(call: impl FnOnce(&'static Client) -> F) -> Vec<u64> {
    let flaky = Flaky::down();
    assert!(call(Box::leak(Box::new(client(flaky)))).await.is_err());
    flaky.gaps().iter().map(|gap| gap.as_secs()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_method_replaces_the_defaults_that_it_names() {
    recovers!(|flaky| client(flaky).as_the_block(), 3);
    assert_eq!(waits(Client::as_the_block).await, [10, 30, 60]);
    assert_eq!(waits(Client::fewer).await, [10]);
    assert_eq!(waits(Client::slower).await, [10, 20, 40]);
    assert_eq!(waits(Client::on_another_error).await, [0; 0]);
    assert_eq!(waits(Client::left_alone).await, [0; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_curve_replaces_the_whole_policy() {
    assert_eq!(waits(Client::with_a_preset).await, [60, 120, 240, 480]);
    assert_eq!(waits(Client::with_a_policy).await, [10, 20]);
}

#[tokio::test(start_paused = true)]
async fn trait_impls_and_async_trait_in_either_order() {
    macro_rules! each_order {
        ($([$(#[$on_trait:meta])*] [$(#[$on_impl:meta])*];)*) => {$({
            $(#[$on_trait])*
            trait Send {
                async fn send(&mut self, text: String) -> Result<String>;
            }

            $(#[$on_impl])*
            impl Send for Client {
                #[retry]
                async fn send(&mut self, text: String) -> Result<String> {
                    self.flaky.call().await.map(|_| text)
                }
            }

            let flaky = Flaky::failing(2);
            assert_eq!(client(flaky).send("text".into()).await.unwrap(), "text");
            assert_eq!(flaky.gaps(), [10, 20].map(secs));
        })*};
    }

    each_order! {
        [] [#[retry(local_io)]];
        [#[async_trait]] [#[retry(local_io)] #[async_trait]];
        [#[async_trait]] [#[async_trait] #[retry(local_io)]];
    }
}

#[tokio::test(start_paused = true)]
async fn defaults_may_read_self() {
    #[async_trait]
    trait Boxed {
        async fn above(&self) -> Result<usize>;
    }

    #[async_trait]
    #[retry(policy = self.policy)]
    impl Boxed for Client {
        #[retry]
        async fn above(&self) -> Result<usize> {
            self.flaky.call().await
        }
    }

    assert_eq!(waits(Client::above).await, [10, 20]);
}

#[tokio::test(start_paused = true)]
async fn generic_blocks_and_methods_from_macros() {
    struct Wrapper<T>(T);

    macro_rules! block {
        ($($method:item)*) => {
            #[retry(network)]
            impl<T: Clone> Wrapper<T> where T: Sync { $($method)* }
        };
    }

    block! {
        /// Docs come first.
        #[retry]
        async fn get(&self, flaky: &Flaky) -> Result<T> {
            flaky.call().await.map(|_| self.0.clone())
        }
    }

    recovers!(|flaky| Wrapper(5).get(flaky), 5);
}

#[tokio::test(start_paused = true)]
async fn none_switches_a_default_off() {
    struct Cached(&'static Flaky);

    #[retry(linear(10s), max_attempts = 3, max_delay = 10s, on = ErrorKind::NotFound, fallback = |_, _| Ok(0),
            case(on = ErrorKind::TimedOut, fixed(1m), max_attempts = 2))]
    impl Cached {
        #[retry]
        async fn as_the_block(&self) -> Result<usize> {
            self.0.call().await
        }

        #[retry(max_delay = none, on = none, fallback = none, case = none)]
        async fn plain(&self) -> Result<usize> {
            self.0.call().await
        }
    }

    let (first, second) = (Cached(Flaky::down()), Cached(Flaky::down()));
    assert_eq!((first.as_the_block().await.ok(), first.0.gaps()), (Some(0), vec![secs(60)]));
    assert_eq!((second.plain().await.ok(), second.0.gaps()), (None, vec![secs(10), secs(20)]));
}
