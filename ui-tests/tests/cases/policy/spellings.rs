use retry_runtime::retry;

#[retry(exponential)]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(exponential(30y))]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

#[retry(exponential(-30s))]
async fn f2() -> std::io::Result<()> {
    Ok(())
}

#[retry(exponential(30s, 2))]
async fn f3() -> std::io::Result<()> {
    Ok(())
}

#[retry(exponential(30s, max_attempts = 3))]
async fn f4() -> std::io::Result<()> {
    Ok(())
}

#[retry(network(30s))]
async fn f5() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_attempts = 2.5)]
async fn f6() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_delay)]
async fn f7() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
