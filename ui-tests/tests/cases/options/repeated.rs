use retry_runtime::retry;

#[retry(network, max_attempts = 3, max_attempts = 4)]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _caller = upload();
}
