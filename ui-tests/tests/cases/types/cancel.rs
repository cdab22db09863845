use retry_runtime::retry;

#[retry(network, cancel = stop)]
async fn work(stop: bool) -> std::io::Result<()> {
    Ok(())
}

fn main() {}
