use retry_runtime::retry;
use std::io::Result;

#[retry(network, fallback = none)]
async fn no_block() -> Result<()> { Ok(()) }

struct Client;

#[retry(network, max_attempts = 3, deadline = 1h)]
impl Client {
    #[retry(budget = none)]
    async fn no_such_default(&self) -> Result<()> { Ok(()) }

    #[retry(max_attempts = none)]
    async fn unclear(&self) -> Result<()> { Ok(()) }
}

fn main() {}
