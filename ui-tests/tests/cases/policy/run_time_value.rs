use retry_runtime::retry;

#[retry(network, max_attempts = limit)]
async fn fetch(limit: u32) -> std::io::Result<u32> {
    Ok(limit)
}

fn main() {}
