use retry_runtime::{Policy, retry};

#[retry(network)]
async fn upload() -> anyhow::Result<()> {
    Ok(())
}

fn runner(policy: Policy) {
    let _ = policy.runner::<anyhow::Error>();
}

fn main() {}
