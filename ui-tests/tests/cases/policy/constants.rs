use retry_runtime::retry;

use std::time::Duration;

const SHORT: Duration = Duration::from_secs(9);
const ZERO: Duration = Duration::ZERO;
const MANY: usize = 31;

#[retry(exponential(SHORT))]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_attempts = MANY)]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

#[retry(exponential(1m), deadline = SHORT)]
async fn f2() -> std::io::Result<()> {
    Ok(())
}

#[retry(exponential(MANY))]
async fn f3() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, attempt_timeout = ZERO)]
async fn f4() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
