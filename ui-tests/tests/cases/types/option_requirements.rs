use retry_runtime::retry;

#[retry(network, on = _, attempt_timeout = 1s)]
async fn a() -> Result<(), String> {
    Ok(())
}

#[retry(network, on = _, idempotent = false)]
async fn b() -> Result<(), String> {
    Ok(())
}

async fn refresh(_: &std::io::Error, _: retry_runtime::RetryInfo) {}

#[retry(network, on_retry = refresh)]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, when = |error| error.kind())]
async fn c() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _caller = upload();
}
