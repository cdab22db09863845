//! A middleware's probe, with a call below it that has the same breaker.

use std::io;
use std::sync::Arc;

use retry_runtime::tower::RetryLayer;
use retry_runtime::{Breaker, BreakerState, Policy, retry};
use retry_tests::{Flaky, millis, secs};
use tower::{ServiceBuilder, ServiceExt};

#[tokio::test(start_paused = true)]
async fn the_call_below_goes_through_with_it() {
    #[retry(fixed(1ms), foreground, breaker = &breaker)]
    async fn below(breaker: Arc<Breaker>, flaky: &Flaky) -> io::Result<usize> {
        flaky.call().await
    }

    let (breaker, flaky) = (Arc::new(Breaker::new()), Flaky::failing(5));
    below(breaker.clone(), flaky).await.unwrap_err();
    tokio::time::sleep(secs(10)).await;
    let layer = RetryLayer::new(Policy::fixed(millis(1)).foreground().build()).breaker(breaker.clone());
    let service = ServiceBuilder::new().layer(layer).service_fn(|()| below(breaker.clone(), flaky));
    assert_eq!((service.oneshot(()).await.unwrap(), breaker.state()), (6, BreakerState::Closed));
}
