use retry_runtime::{Breaker, Budget, retry};

static BREAKER: Breaker = Breaker::new();
static BUDGET: Budget = Budget::new(1);

#[retry(network, breaker = &BUDGET)]
async fn a() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, cooldown = &BREAKER)]
async fn b() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, breaker)]
async fn c() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, cooldown = 30s)]
async fn d() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, breaker = true)]
async fn e() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
