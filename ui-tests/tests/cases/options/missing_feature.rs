use retry_runtime::retry;

#[retry(network, control = &())]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, name = "a", durable(store = (), key = 1))]
async fn a() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, context = cx)]
async fn key() -> std::io::Result<String> {
    Ok(cx.idempotency_key().to_string())
}

fn main() {
    let _caller = upload();
}
