use retry_runtime::retry;

#[retry(network)]
async fn upload() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _caller = upload();
}
