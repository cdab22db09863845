use retry_runtime::retry;

#[retry(network, on = transient | std::io::Error)]
async fn f0() -> Result<(), Box<dyn std::error::Error>> {
    Ok(())
}

fn main() {}
