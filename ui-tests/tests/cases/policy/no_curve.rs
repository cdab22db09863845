use retry_runtime::retry;

#[retry(max_attempts = 3)]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _caller = upload();
}
