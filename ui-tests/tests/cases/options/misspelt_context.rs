use retry_runtime::retry;

#[retry(network, contex = cx)]
async fn upload() -> std::io::Result<u32> {
    Ok(cx.attempt())
}

fn main() {
    let _caller = upload();
}
