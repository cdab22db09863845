use retry_runtime::retry;

#[retry(network, until)]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, case)]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, recover)]
async fn f2() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, fallback)]
async fn f3() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, within)]
async fn f4() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, retry_after)]
async fn f5() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, attempt_timeout)]
async fn f6() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, budget)]
async fn f7() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, cancel)]
async fn f8() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on_retry)]
async fn f9() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, on_give_up)]
async fn f10() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, context)]
async fn f11() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, clone)]
async fn f12() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, keep)]
async fn f13() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, sleep)]
async fn f14() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, seed)]
async fn f15() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, crate)]
async fn f16() -> std::io::Result<()> {
    Ok(())
}

#[retry(policy)]
async fn f17() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, name = "")]
async fn f18() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, inner_retries = no)]
async fn f19() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, log_error = no)]
async fn f20() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, doc = no)]
async fn f21() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
