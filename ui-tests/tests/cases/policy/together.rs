use retry_runtime::retry;

#[retry(exponential(9s, factor = 11), max_attempts = 31, jiter, level = loud)]
async fn upload() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _caller = upload();
}
