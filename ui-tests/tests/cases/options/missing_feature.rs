use retry_runtime::retry;

#[retry(network, control = &())]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, name = "a", durable(store = (), key = 1))]
async fn a() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _caller = upload();
}
