//! Bodies that another macro, or the function itself, has wrapped in a future.

use std::future::Future;
use std::io::Result;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use retry_runtime::{Policy, retry};
use retry_tests::{Flaky, recovers};
use tracing::{Instrument, instrument};

#[derive(Debug)]
struct Service {
    flaky: &'static Flaky,
    tries: usize,
    policy: Policy,
}

fn service(flaky: &'static Flaky) -> Service {
    Service { flaky, tries: 0, policy: Policy::network().build() }
}

impl Service {
    async fn send(&mut self, text: String) -> Result<String> {
        self.tries += 1;
        self.flaky.call().await.map(|_| format!("{text}{}", self.tries))
    }
}

/// Puts each list of attributes on a plain method and on an async-trait one.
macro_rules! each_stack {
    ($([$(#[$attribute:meta])*])*) => {$({
        trait Plain {
            async fn plain(&mut self, text: String) -> Result<String>;
        }

        impl Plain for Service {
            $(#[$attribute])*
            async fn plain(&mut self, text: String) -> Result<String> {
                self.send(text).await
            }
        }

        #[async_trait]
        trait Boxed {
            async fn boxed(&mut self, text: String) -> Result<String>;
        }

        #[async_trait]
        impl Boxed for Service {
            $(#[$attribute])*
            async fn boxed(&mut self, mut text: String) -> Result<String> {
                text.push('!');
                self.send(text).await
            }
        }

        $(#[$attribute])*
        fn future(service: &mut Service, text: String) -> impl Future<Output = Result<String>> + Send + '_ {
            let suffix = String::from("?");
            async move { service.send(text + &suffix).await }
        }

        recovers!(|flaky| service(flaky).plain("a".into()), "a3");
        recovers!(|flaky| (&mut service(flaky) as &mut (dyn Boxed + Send)).boxed("a".into()), "a!3");
        recovers!(|flaky| future(&mut service(flaky), "a".into()), "a?3");
    })*};
}

#[tokio::test(start_paused = true)]
async fn instrument_above_and_below() {
    each_stack! {
        [#[retry(network)]]
        [#[instrument] #[retry(network)]]
        [#[instrument(err)] #[retry(network)]]
        [#[instrument(ret)] #[retry(network)]]
        [#[instrument(skip_all, err, ret)] #[retry(network)]]
        [#[instrument(name = "outer")] #[instrument(err)] #[retry(network)]]
        [#[retry(network)] #[instrument]]
        [#[retry(network)] #[instrument(err, ret)]]
    }
}

#[test]
fn instrument_on_blocking() {
    #[instrument]
    #[retry(fixed(1ms), foreground, blocking)]
    fn plain(flaky: &Flaky, text: String) -> Result<String> {
        flaky.step().map(|_| text)
    }

    #[instrument(err, ret)]
    #[retry(fixed(1ms), foreground, blocking)]
    fn logged(flaky: &Flaky, text: String) -> Result<String> {
        flaky.step().map(|_| text)
    }

    assert_eq!(plain(Flaky::failing(2), "a".into()).unwrap(), "a");
    assert_eq!(logged(Flaky::failing(2), "a".into()).unwrap(), "a");
}

#[tokio::test(start_paused = true)]
async fn async_trait_with_patterns_defaults_and_options_that_read_self() {
    #[async_trait]
    trait Store: Sync {
        fn flaky(&self) -> &Flaky;

        #[retry(network, when = |_| self.flaky().calls() < 9)]
        async fn provided(&self, (a, b): (String, u8), _: String, out: &mut String) -> Result<String> {
            out.push('x');
            self.flaky().call().await?;
            Ok(a + &b.to_string() + out)
        }

        async fn hooked(&mut self) -> Result<usize>;
        async fn shared(self: Arc<Self>) -> Result<usize>;
    }

    #[async_trait]
    impl Store for Service {
        fn flaky(&self) -> &Flaky {
            self.flaky
        }

        #[retry(policy = self.policy, on_retry = async |_, _| self.tries += 10)]
        async fn hooked(&mut self) -> Result<usize> {
            self.tries += 1;
            self.flaky.call().await.map(|_| self.tries)
        }

        #[retry(network)]
        async fn shared(self: Arc<Self>) -> Result<usize> {
            self.flaky.call().await
        }
    }

    #[async_trait(?Send)]
    trait Local {
        #[retry(network)]
        async fn local(flaky: &Flaky, shared: std::rc::Rc<u8>) -> Result<u8> {
            flaky.call().await.map(move |_| *shared)
        }
    }

    impl Local for Service {}

    recovers!(|flaky| service(flaky).provided(("a".into(), 1), String::new(), &mut String::new()), "a1xxx");
    recovers!(|flaky| service(flaky).hooked(), 23);
    recovers!(|flaky| Arc::new(service(flaky)).shared(), 3);
    recovers!(local, |flaky| Service::local(flaky, 7.into()), 7);
}

#[tokio::test(start_paused = true)]
async fn functions_that_return_a_future() {
    type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;
    type Reply = BoxFuture<'static, usize>;

    #[retry(network)]
    fn prepared(flaky: &'static Flaky, setups: &mut usize) -> Reply {
        *setups += 1;
        let seen = vec![*setups];
        Box::pin(async move { flaky.call().await.map(|_| seen.into_iter().sum()) })
    }

    #[retry(network)]
    fn recursive(flaky: &Flaky, depth: usize) -> BoxFuture<'_, usize> {
        Box::pin(
            async move { if depth == 0 { flaky.call().await } else { recursive(flaky, depth - 1).await } },
        )
    }

    #[retry(network)]
    fn in_span(flaky: &'static Flaky) -> impl Future<Output = Result<usize>> {
        async move { flaky.call().await }.instrument(tracing::info_span!("call"))
    }

    recovers!(|flaky| prepared(flaky, &mut 0), 1);
    recovers!(|flaky| recursive(flaky, 2), 3);
    recovers!(|flaky| in_span(flaky), 3);
}

fn third_time_lucky(calls: &AtomicUsize) -> Result<()> {
    if calls.fetch_add(1, Ordering::Relaxed) < 2 { Err(std::io::ErrorKind::TimedOut.into()) } else { Ok(()) }
}

#[tokio::test(start_paused = true)]
#[retry(network, context = cx)]
async fn tokio_test_above() -> Result<()> {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    third_time_lucky(&CALLS)?;
    assert_eq!(cx.attempt(), 3);
    Ok(())
}

#[retry(network, context = cx)]
#[tokio::test(start_paused = true)]
async fn tokio_test_below() -> Result<()> {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    third_time_lucky(&CALLS)?;
    assert_eq!(cx.attempt(), 3);
    Ok(())
}

#[test]
fn tokio_main() {
    #[tokio::main(flavor = "current_thread", start_paused = true)]
    #[instrument]
    #[retry(network)]
    async fn run(flaky: &Flaky, text: String) -> Result<String> {
        flaky.call().await.map(|_| text)
    }

    assert_eq!(run(Flaky::failing(2), "a".into()).unwrap(), "a");
}
