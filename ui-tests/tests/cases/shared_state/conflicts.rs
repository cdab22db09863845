use retry_runtime::retry;

#[retry(network, hedge = 50ms, blocking)]
fn a() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, hedge = 50ms, idempotent = false)]
async fn b() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, hedge = 50ms, name = "c", durable(store = (), key = 1))]
async fn c() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, wait_for = async {}, blocking)]
fn d() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
