use retry_runtime::{Budget, Renewal, retry};
use std::io::{ErrorKind, Result};

static RENEWAL: Renewal = Renewal::new();
static BUDGET: Budget = Budget::new(1);

async fn log_in() -> Result<()> {
    Ok(())
}

#[retry(local_io, idempotent = false, recover(on = ErrorKind::PermissionDenied, with = log_in()))]
async fn unvouched() -> Result<()> {
    Ok(())
}

#[retry(local_io, idempotent = false, recover(on = ErrorKind::PermissionDenied, no_efect, with = log_in()))]
async fn misspelt() -> Result<()> {
    Ok(())
}

#[retry(local_io, recover(on = ErrorKind::PermissionDenied, with = log_in(), shared = true))]
async fn a_flag() -> Result<()> {
    Ok(())
}

#[retry(local_io, recover(on = ErrorKind::PermissionDenied, with = log_in(), shared = &BUDGET))]
async fn another_type() -> Result<()> {
    Ok(())
}

#[retry(local_io, idempotent = false, recover(on = ErrorKind::PermissionDenied, no_effect, with = log_in(), shared = &RENEWAL))]
async fn advised() -> Result<()> {
    Ok(())
}

fn main() {}
