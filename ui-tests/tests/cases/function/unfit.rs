use retry_runtime::retry;

#[retry(network, blocking)]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

#[retry(network, blocking)]
const fn constant() -> Result<(), u8> {
    Ok(())
}

trait Store {
    #[retry(network)]
    async fn get(&self) -> std::io::Result<()>;
}

#[retry(network)]
fn delegates() -> impl Future<Output = std::io::Result<()>> {
    upload()
}

#[retry(network)]
fn early(skip: bool) -> std::pin::Pin<Box<dyn Future<Output = std::io::Result<()>>>> {
    if skip {
        return Box::pin(async { Ok(()) });
    }
    Box::pin(async { Ok(()) })
}

fn main() {
    let _caller = upload();
}
