use retry_runtime::retry;

#[retry(exponential(30s) max_attempts = 3)]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_attempts = 3 on = _)]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_attempts: 3)]
async fn f2() -> std::io::Result<()> {
    Ok(())
}

#[retry(30s)]
async fn f3() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_attempts 3)]
async fn f4() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on = [A, B])]
async fn f5() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on = |e| true)]
async fn f6() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on = is_transient)]
async fn f7() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, when = |a, b| true)]
async fn f8() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, when = async |e| true)]
async fn f9() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, name = upload)]
async fn f10() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, idempotent = no)]
async fn f11() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
