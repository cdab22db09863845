use std::io::Result;

use retry_runtime::retry;

struct Client;

#[retry(network, max_attempts = 0, context = cx)]
impl Client {
    #[retry]
    async fn a(&self) -> Result<u32> {
        Ok(cx.attempt())
    }

    #[retry(on = _)]
    async fn b(&self) -> Result<()> {
        Ok(())
    }
}

#[retry(on = _)]
impl Client {
    #[retry]
    async fn c(&self) -> Result<()> {
        Ok(())
    }

    #[retry]
    async fn d(&self) -> Result<()> {
        Ok(())
    }
}

#[retry(network, jiter)]
impl Client {
    #[retry]
    async fn e(&self) -> Result<()> {
        Ok(())
    }

    #[retry]
    async fn f(&self) -> Result<()> {
        Ok(())
    }
}

#[retry(network)]
impl Client {
    async fn g(&self) -> Result<()> {
        Ok(())
    }
}

#[retry(network, name = "sync", durable(store = self.store, key = id))]
impl Client {
    #[cfg(any())]
    #[retry]
    async fn h(&self, id: &str) -> Result<()> {
        Ok(())
    }

    #[retry]
    async fn i(&self, _id: &str) -> Result<()> {
        Ok(())
    }
}

fn main() {
    let _caller = Client.a();
}
