use retry_runtime::retrying;
use std::io::Result;

async fn fetch() -> Result<u8> { Ok(1) }

async fn awaited() -> Result<u8> {
    retrying!(network, attempt_timeout = 1s, async || Ok(fetch().await? + 1)).await
}

fn blocks() -> Result<usize> {
    retrying!(network, blocking, || Ok(std::fs::read("notes")?.len()))
}

fn main() {}
