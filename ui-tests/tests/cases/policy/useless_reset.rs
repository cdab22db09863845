use retry_runtime::retry;
use std::time::Duration;

const HEALTHY: Duration = Duration::from_secs(100);

#[retry(network, deadline = 2m, reset_after = 5m)]
async fn literal() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, deadline = 2m, reset_after = HEALTHY)]
async fn constant() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, deadline = 2m, reset_after = 90s)]
async fn sound() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = (literal(), constant(), sound());
}
