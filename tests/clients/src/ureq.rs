//! The manual's snippet for ureq.

use retry_runtime::http::ResponseExt;
use retry_runtime::{Transient, retry};
use ureq::{Agent, Error};

/// Fetches a page.
#[retry(network, blocking, on = transient | Error::Timeout | cause(Error::Io(io) if io.is_transient()))]
pub fn fetch(agent: &Agent, url: &str) -> anyhow::Result<String> {
    let reply = agent.get(url).config().http_status_as_error(false).build().call()?;
    Ok(reply.check_status()?.body_mut().read_to_string()?)
}
