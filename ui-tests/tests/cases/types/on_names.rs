use retry_runtime::retry;

#[retry(network, on = Missing)]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on = std::io::ErrorKind::Missing)]
async fn b() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on = transient(std::fmt::Error))]
async fn c() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _caller = upload();
}
