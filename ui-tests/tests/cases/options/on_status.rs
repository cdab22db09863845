use retry_runtime::retry;

#[retry(network, on = status)]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on = status(409, 425))]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on = status(42))]
async fn f2() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on = status("409"))]
async fn f3() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on = status(409))]
async fn f4() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
