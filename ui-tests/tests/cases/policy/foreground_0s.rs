use retry_runtime::retry;

#[retry(fixed(0s), foreground)]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _caller = upload();
}
