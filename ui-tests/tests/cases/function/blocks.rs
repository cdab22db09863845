use retry_runtime::retrying;
use std::io::Result;

async fn fetch() -> Result<()> { Ok(()) }

async fn mistakes(attempts: u32) {
    let _ = retrying!(exponential(9s), async || fetch().await).await;
    let _ = retrying!(network, fetch()).await;
    let _ = retrying!(network, || fetch().await).await;
    let _ = retrying!(network, || async { fetch().await }).await;
    let _ = retrying!(network, blocking, async || fetch().await).await;
    let _ = retrying!(network, doc = false, async || fetch().await).await;
    let _ = retrying!(network, max_attempts = attempts, async || fetch().await).await;
    let _ = retrying!(network, async ||).await;
}

fn main() {}
