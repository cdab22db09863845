//! `cancel` ends a wait.

use retry_runtime::retry;
use retry_tests::{Flaky, secs};
use std::io::Result;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

#[tokio::test(start_paused = true)]
async fn shutdown_does_not_sit_out_a_wait() {
    struct Worker(CancellationToken, usize);

    impl Worker {
        #[retry(fixed(10m), cancel = self.0.cancelled())]
        async fn work(&mut self, flaky: &Flaky) -> Result<usize> {
            self.1 += 1;
            flaky.step()
        }
    }

    #[retry(fixed(10m), cancel = signal)]
    async fn with_channel(flaky: &Flaky, signal: tokio::sync::oneshot::Receiver<()>) -> Result<usize> {
        flaky.step()
    }

    let (token, start, (stop, signal)) =
        (CancellationToken::new(), Instant::now(), tokio::sync::oneshot::channel());
    let mut worker = Worker(token.clone(), 0);
    let calls = [
        tokio::spawn(async move { worker.work(Flaky::down()).await }),
        tokio::spawn(with_channel(Flaky::down(), signal)),
    ];
    sleep(secs(601)).await;
    token.cancel();
    stop.send(()).unwrap();
    for call in calls {
        assert_eq!(call.await.unwrap().unwrap_err().to_string(), "failure 2");
    }
    assert_eq!(start.elapsed(), secs(601));
}
