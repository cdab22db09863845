use retry_runtime::retry;

#[retry(network)]
async fn upload() -> std::io::Result<()> {
    let _ = 1;
}

fn main() {
    let _caller = upload();
}
