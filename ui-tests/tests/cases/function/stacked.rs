use retry_runtime::retry;

#[retry(batch)]
#[retry(network)]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
