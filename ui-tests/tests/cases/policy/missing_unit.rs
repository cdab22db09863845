use retry_runtime::retry;

#[retry(exponential(30))]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _caller = upload();
}
