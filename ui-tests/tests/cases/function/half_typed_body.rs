use retry_runtime::retry;

#[retry(network)]
async fn upload() -> std::io::Result<()> {
    let text = String::new();
    text.;
    Ok(())
}

fn main() {
    let _caller = upload();
}
