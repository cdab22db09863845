use retry_runtime::retry;

#[retry(network)]
fn read() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
