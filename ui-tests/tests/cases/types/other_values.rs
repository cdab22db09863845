use retry_runtime::{Periodic, retry};
use std::time::Duration;

const ATTEMPTS: f64 = 3.0;

#[retry(network, max_attempts = ATTEMPTS)]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

async fn sweep() {
    let _ = Periodic::every(Duration::from_secs(900)).run(|| async { 1_u32 }).await;
}

fn main() {}
