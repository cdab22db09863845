use retry_runtime::retry;

#[retry(network, patience = 3)]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _caller = upload();
}
