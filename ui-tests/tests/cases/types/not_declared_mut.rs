use retry_runtime::retry;

struct Log(Vec<u8>);

#[retry(network)]
async fn push(log: Log) -> std::io::Result<()> {
    log.0.push(1);
    Ok(())
}

fn main() {}
