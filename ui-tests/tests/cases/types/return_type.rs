use retry_runtime::retry;

#[retry(network)]
async fn a() {
    
}

#[retry(network)]
async fn b() -> u32 {
    1
}

#[retry(network, on = std::io::Error, on_retry = |_, _| {})]
async fn c() -> Option<u32> {
    None
}

fn main() {}
