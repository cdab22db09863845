use retry_runtime::{Transient, retry};

#[derive(Transient)]
enum Api {
    Status(u16),
    Denied,
}

async fn refresh() {}

async fn renew() -> Result<(), String> {
    Ok(())
}

#[retry(network, recover(with = refresh()))]
async fn no_matcher() -> Result<(), Api> {
    Ok(())
}

#[retry(network, recover(on = Api::Denied))]
async fn nothing_to_do() -> Result<(), Api> {
    Ok(())
}

#[retry(network, recover(on = Api::Denied, with = || refresh()))]
async fn closure() -> Result<(), Api> {
    Ok(())
}

#[retry(network, recover(on = Api::Denied, with = refresh(), times = 0))]
async fn never() -> Result<(), Api> {
    Ok(())
}

#[retry(network, recover(on = Api::Denied, with = refresh(), max_attempts = 2))]
async fn with_a_policy() -> Result<(), Api> {
    Ok(())
}

#[retry(network, recover(on = Api::Denied, with = refresh()))]
async fn no_result() -> Result<(), Api> {
    Ok(())
}

#[retry(network, recover(on = Api::Denied, with = renew()))]
async fn another_error() -> Result<(), Api> {
    Ok(())
}

#[retry(network, fallback = |_, _| 0)]
async fn wrong_fallback() -> Result<(), Api> {
    Ok(())
}

#[retry(network, poll_after = |_| None)]
async fn nothing_to_poll() -> Result<(), Api> {
    Ok(())
}

#[retry(network, within = 2)]
async fn no_duration() -> Result<(), Api> {
    Ok(())
}

#[retry(network, within = 2s)]
async fn no_time_to_retry() -> Result<(), Api> {
    Ok(())
}

fn main() {}
