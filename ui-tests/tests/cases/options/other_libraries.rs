use retry_runtime::retry;

#[retry(network, max_retries = 0)]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_times = 3)]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, retries = 3)]
async fn f2() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, tries = 3)]
async fn f3() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
