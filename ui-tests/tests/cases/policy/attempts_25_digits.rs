use retry_runtime::retry;

#[retry(network, max_attempts = 1234567890123456789012345)]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _caller = upload();
}
