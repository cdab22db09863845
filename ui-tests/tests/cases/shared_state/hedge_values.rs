use retry_runtime::retry;

#[retry(network, hedge)]
async fn a() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, hedge = 0ms)]
async fn b() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, hedge = 50)]
async fn c() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, hedge = 50ms, max_attempts = 1)]
async fn d() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, hedge = 1s, attempt_timeout = 1s)]
async fn e() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, hedge = 2m, deadline = 1m)]
async fn f() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
