use retry_runtime::retry;

#[retry(network, on = std::io::Error)]
async fn a() -> Result<(), String> {
    Ok(())
}

#[retry(network, on = std::io::ErrorKind::TimedOut)]
async fn b() -> Result<(), u8> {
    Ok(())
}

#[retry(network, on = String)]
async fn c() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
