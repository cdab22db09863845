use retry_runtime::retry;

#[retry(linear(6h))]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _caller = upload();
}
