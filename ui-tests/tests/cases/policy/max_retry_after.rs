use retry_runtime::retry;

#[retry(network, max_retry_after = 6h)]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_retry_after = 0s)]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
