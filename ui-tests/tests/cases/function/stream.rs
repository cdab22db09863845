use retry_runtime::retry;

trait Stream {}

impl Stream for () {}

#[retry(network)]
fn events() -> impl Stream {}

fn main() {}
