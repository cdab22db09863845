use retry_runtime::retry;

#[retry(delay = 30s)]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_retry_attempts = 3)]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, multiplier = 1.5)]
async fn f2() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_interval = 5m)]
async fn f3() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_hint = 5m)]
async fn f4() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, randomization_factor = 0.1)]
async fn f5() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_elapsed_time = 5m)]
async fn f6() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, time_limit = 5m)]
async fn f7() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, notify = log)]
async fn f8() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, retry_if = is_busy)]
async fn f9() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, ignore_exceptions = Fatal)]
async fn f10() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, result_predicate = is_pending)]
async fn f11() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, retry_on = Busy)]
async fn f12() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, adjust = hint)]
async fn f13() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, circuit_breaker = &BREAKER)]
async fn f14() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, throttle = &COOLDOWN)]
async fn f15() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, hedging_delay = 50ms)]
async fn f16() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, or_else = cached)]
async fn f17() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, refresh = refresh())]
async fn f18() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, per_error = RateLimited)]
async fn f19() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, precondition = online())]
async fn f20() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, poll_interval = hint)]
async fn f21() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, retry_policy(max_attempts = 3))]
async fn f22() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, retry_back_off(base_interval = 30s, max_interval = 5m))]
async fn f23() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, reset_headers)]
async fn f24() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, enabled = false)]
async fn f25() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, retry_priority = 1)]
async fn f26() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, stateless)]
async fn f27() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
