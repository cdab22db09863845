use retry_runtime::{Transient, retry};

#[derive(Transient)]
enum Api {
    Status(u16),
    Denied,
}

#[retry(network, case(fixed(1m)))]
async fn no_matcher() -> Result<(), Api> {
    Ok(())
}

#[retry(network, case(on = Api::Denied))]
async fn no_curve() -> Result<(), Api> {
    Ok(())
}

#[retry(network, case(on = Api::Denied, fixed(1s)))]
async fn below_the_floor() -> Result<(), Api> {
    Ok(())
}

#[retry(case(on = Api::Denied, fixed(1s)), network, foreground)]
async fn above_the_calls_floor() -> Result<(), Api> {
    Ok(())
}

#[retry(network, deadline = 1m, case(on = Api::Denied, fixed(2m)))]
async fn past_the_deadline() -> Result<(), Api> {
    Ok(())
}

#[retry(network, case(on = Api::Denied, fixed(1m), deadline = 5m, idempotent = false))]
async fn the_calls_options() -> Result<(), Api> {
    Ok(())
}

#[retry(network, case(on = Api::Status, fixed(1m)), case(on = Api::Denied | Api::Status(429), batch))]
async fn hidden_by_a_variant() -> Result<(), Api> {
    Ok(())
}

#[retry(network, case(on = _, fixed(1m)), case(when = |_| true, batch))]
async fn hidden_by_all() -> Result<(), Api> {
    Ok(())
}

#[retry(network, case(on = Api::Status(429), fixed(1m)), case(on = Api::Status, batch))]
async fn narrow_first() -> Result<(), Api> {
    Ok(())
}

#[retry(network, case(on = Api::Status(code) if *code > 9, fixed(1m)), case(on = Api::Status(_), batch))]
async fn guarded_first() -> Result<(), Api> {
    Ok(())
}

#[retry(network, case(on = Api::Denied, fixed(std::time::Duration::from_secs(1))))]
async fn constant() -> Result<(), Api> {
    Ok(())
}

fn main() {}
