use retry_runtime::retry;

async fn is_online() -> bool {
    true
}

#[retry(network, wait_for = is_online())]
async fn a() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, wait_for = true)]
async fn b() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, wait_for = is_online)]
async fn c() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, wait_for = 5s)]
async fn d() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, wait_for)]
async fn e() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
