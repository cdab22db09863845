use retry_runtime::retry;

#[retry(exponential(30s), linear(30s))]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _caller = upload();
}
