//! Sends a request and checks its reply.

use reqwest::{RequestBuilder, Response, StatusCode};

use super::response::{is_success, read_error};
use super::route::Sent;
use super::{HttpError, key, route};
use crate::Transient;
use crate::classify::Applied;
use crate::engine::{Effects, Writes};

/// Sends a request, and learns more about a failure than reqwest's own error says.
pub trait RequestExt {
    /// Sends the request, and turns a reply that is no success into an error. That keeps the headers, and the
    /// first 64 KiB of the body.
    ///
    /// Its error can prove that the request [had no effect](crate::Transient::had_no_effect), which one from
    /// `send` cannot. That takes a refused connection or a rate limit, with no redirect before it. There is
    /// no proof for a request with a streaming body, or in a browser.
    ///
    /// The retrying calls around it learn of a POST or a PATCH that has no idempotency key, even if it is
    /// sent by a function that they call.
    ///
    /// ```
    /// use retry_runtime::http::{HttpError, RequestExt};
    /// use retry_runtime::retry;
    ///
    /// #[retry(network, idempotent = false)]
    /// async fn pay(client: &reqwest::Client, url: &str) -> Result<String, HttpError> {
    ///     Ok(client.post(url).body("100").send_checked().await?.text().await?)
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If `send` fails, if the status is 400 to 599, or if it is a redirect that was not followed.
    fn send_checked(self) -> impl Future<Output = Result<Response, HttpError>>;
}

impl RequestExt for RequestBuilder {
    async fn send_checked(self) -> Result<Response, HttpError> {
        let (client, request) = self.build_split();
        let request = request?;
        // A write is counted before it is sent, since this future may be dropped at any time. Another request
        // of the same attempt may be turned away, and that must not repeat this one.
        let is_write = !request.method().is_safe();
        let counted = if is_write { Effects::mark(&client) } else { Effects::NONE };
        counted.count();
        let write = if request.method().is_idempotent() || key::has_key(request.headers()) {
            Writes::NONE
        } else if key::request_has_other_key(&request) {
            Writes::of_keyed_request(&client)
        } else {
            Writes::of_request(&client)
        };
        write.count();
        let (result, sent) = route::send(request, |request| client.execute(request)).await;
        let error = match result {
            Ok(reply) if is_success(reply.status()) && reply.status() != StatusCode::SEE_OTHER => {
                return Ok(reply);
            }
            Ok(reply) => read_error(reply).await,
            Err(error) => error.into(),
        };
        let error = error.of_request(sent);
        let effects = if is_write { effects_of_write(&error) } else { Effects::ONE_HARMLESS_FAILURE };
        Effects::correct(counted, effects);
        if !effects.any() {
            write.take_back();
        }
        Err(error.of_request(Sent { is_failed_write: effects == Effects::ONE_FAILED_WRITE, ..sent }))
    }
}

/// Says what a write that has ended in `error` may have done. It has done nothing if the server said no, as
/// with a 404.
fn effects_of_write(error: &HttpError) -> Effects {
    let details = error.__retry_details();
    let was_declined = error.status().is_some_and(|status| status.is_client_error()) && !details.is_timeout;
    if details.applied == Applied::Redirected {
        Effects::ONE_UNKNOWN
    } else if was_declined || error.had_no_effect() {
        Effects::ONE_HARMLESS_FAILURE
    } else {
        Effects::ONE_FAILED_WRITE
    }
}
