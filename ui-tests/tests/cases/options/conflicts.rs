use retry_runtime::retry;

#[retry(network, blocking, attempt_timeout = 1s)]
fn a() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, blocking, on_retry = async |_, _| {})]
fn b() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, until = |_| true, idempotent = false)]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, durable(store = (), key = 1))]
async fn c() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, name = "d", durable(key = 1))]
async fn d() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _caller = upload();
}
