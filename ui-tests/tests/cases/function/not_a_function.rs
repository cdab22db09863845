use retry_runtime::retry;

#[retry(network)]
struct Upload;

#[retry(network)]
impl Upload {}

const _: Upload = Upload;

fn main() {}
