use retry_runtime::Policy;
use std::time::Duration;

const _: Policy = Policy::exponential(Duration::from_secs(30)).max_attempts(31).build();

fn main() {}
