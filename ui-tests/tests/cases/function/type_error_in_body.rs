use retry_runtime::retry;

#[retry(network)]
async fn upload() -> std::io::Result<u32> {
    Ok("text")
}

fn main() {
    let _caller = upload();
}
