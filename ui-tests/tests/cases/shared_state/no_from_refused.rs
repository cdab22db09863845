use retry_runtime::{Breaker, Cooldown, retry};

static BREAKER: Breaker = Breaker::new();
static COOLDOWN: Cooldown = Cooldown::new();

struct Down;

#[retry(network, on = _, breaker = &BREAKER)]
async fn a() -> Result<(), Down> {
    Ok(())
}

#[retry(network, on = _, cooldown = &COOLDOWN)]
async fn b() -> Result<(), Down> {
    Ok(())
}

#[retry(network, on = _, wait_for = async {}, deadline = 1h)]
async fn c() -> Result<(), Down> {
    Ok(())
}

#[retry(network, on = _, wait_for = async {}, cancel = async {})]
async fn d() -> Result<(), Down> {
    Ok(())
}

#[retry(network, on = _, wait_for = async {}, within = 1s)]
async fn e() -> Result<(), Down> {
    Ok(())
}

fn main() {}
