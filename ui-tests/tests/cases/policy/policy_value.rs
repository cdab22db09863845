use retry_runtime::retry;

use retry_runtime::Policy;

#[retry(policy = Policy::network().build(), max_attempts = 3)]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(policy = Policy::network())]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
