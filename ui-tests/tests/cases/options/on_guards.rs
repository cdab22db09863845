use retry_runtime::retry;

#[retry(network, on = std::io::Error if true)]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on = transient(1))]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
