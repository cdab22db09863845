use retry_runtime::retry;

struct Body;

#[retry(network)]
async fn given(body: Body) -> std::io::Result<Body> {
    Ok(body)
}

#[retry(network)]
async fn changed(mut body: Body) -> std::io::Result<()> {
    body = Body;
    let _ = &body;
    Ok(())
}

impl Body {
    #[retry(network)]
    async fn send(self) -> std::io::Result<Self> {
        Ok(self)
    }
}

fn main() {}
