use retry_runtime::retry;

#[retry(backoff = 30s)]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, timeout = 5s)]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, forever)]
async fn f2() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, maxAttempts = 3)]
async fn f3() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, retry_budget = &BUDGET)]
async fn f4() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
