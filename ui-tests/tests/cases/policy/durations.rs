use retry_runtime::retry;

#[retry(fixed("soon"))]
async fn f0() -> std::io::Result<()> {
    Ok(())
}

#[retry(fixed("P1M"))]
async fn f1() -> std::io::Result<()> {
    Ok(())
}

#[retry(fixed(30s1m))]
async fn f2() -> std::io::Result<()> {
    Ok(())
}

#[retry(fixed(10.0000000001s))]
async fn f3() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, deadline = 99999999999999999999999d)]
async fn f4() -> std::io::Result<()> {
    Ok(())
}

#[retry(exponential(30s, factor = "fast"))]
async fn f5() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, max_attempts)]
async fn f6() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, foreground = 1)]
async fn f7() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
