use retry_runtime::retry;
use std::fmt::Debug;
use std::io::Result;

struct Body;

#[retry(network)]
async fn target_has_no_clone(body: impl Into<Body>) -> Result<Body> { Ok(body.into()) }

#[retry(network)]
async fn needs_the_original(name: impl Into<String> + Debug) -> Result<String> {
    println!("{name:?}");
    Ok(name.into())
}

fn main() {}
