use retry_runtime::retry;

#[retry(exponentail(30s))]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_atempts = 3)]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

#[retry(fixed(1s), forground)]
async fn f2() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
