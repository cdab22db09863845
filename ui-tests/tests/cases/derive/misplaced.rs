use retry_runtime::Transient;
use std::time::Duration;

#[derive(Transient)]
enum Error {
    #[transient(crate = retry_runtime)]
    Renamed,
    #[transient = false]
    Denied,
    #[retry_after]
    Busy(Duration),
    Throttled(#[retry_after] Duration, #[retry_after] Duration),
    #[transient(sometimes)]
    Odd,
}

#[derive(Transient)]
union Code {
    number: u32,
}

fn main() {}
