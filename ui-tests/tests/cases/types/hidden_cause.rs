use retry_runtime::retry;

#[derive(Debug, thiserror::Error)]
#[error("the server is unwell")]
struct TransientHttpError;

#[derive(Debug, thiserror::Error)]
enum UploadError {
    #[error(transparent)]
    Unwell(#[from] TransientHttpError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

#[retry(exponential(30s), max_attempts = 8, on = TransientHttpError)]
async fn upload() -> Result<(), UploadError> {
    Ok(())
}

#[retry(network, on = std::io::ErrorKind::TimedOut)]
async fn behind_a_pointer() -> Result<(), Box<UploadError>> {
    Ok(())
}

#[retry(network, on = transient)]
async fn asks_the_error() -> Result<(), UploadError> {
    Ok(())
}

#[retry(network, on = cause(transient))]
async fn has_no_causes() -> Result<(), String> {
    Ok(())
}

#[retry(network, on = cause(_))]
async fn names_no_type() -> Result<(), UploadError> {
    Ok(())
}

#[retry(network, on = cause(UploadError::Io(error)) if error.raw_os_error().is_some())]
async fn guard_outside() -> Result<(), UploadError> {
    Ok(())
}

fn main() {}
