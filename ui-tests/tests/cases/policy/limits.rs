use retry_runtime::retry;

#[retry(exponential(30s, factor = 1))]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(linear(30s, factor = 2))]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_delay = 20s)]
async fn f2() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_delay = 6h)]
async fn f3() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, deadline = 30s)]
async fn f4() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, jitter = 0%)]
async fn f5() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, jitter = 0.5)]
async fn f6() -> std::io::Result<()> {
    Ok(())
}

#[retry(fixed(10s), jitter = full)]
async fn f7() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, reset_after = 0s)]
async fn f8() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, attempt_timeout = 0s)]
async fn f9() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, reset_after = 1m, attempt_timeout = 10s)]
async fn f10() -> std::io::Result<()> {
    Ok(())
}

#[retry(fixed(1ms), foreground, max_delay = 1ms, jitter)]
async fn no_room_for_any_jitter() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
