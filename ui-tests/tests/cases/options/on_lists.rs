use retry_runtime::retry;

#[retry(network, on = std::io::ErrorKind::TimedOut, std::io::ErrorKind::Other)]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on = (std::io::Error, std::fmt::Error))]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on = std::io::ErrorKind)]
async fn f2() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on = std::io::ErrorKind::Timedout(1))]
async fn f3() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
