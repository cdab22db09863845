use std::time::Duration;

use retry_runtime::Breaker;

static NO_FAILURES: Breaker = Breaker::new().after_failures(0);
static MORE_THAN_ALL: Breaker = Breaker::new().after_failures_in(11, 10);
static LONG_MEMORY: Breaker = Breaker::new().after_failures_in(50, 100);
static NO_TIME: Breaker = Breaker::new().open_for(Duration::ZERO);
static A_DAY: Breaker = Breaker::new().max_open_for(Duration::from_secs(86_400));

fn main() {}
