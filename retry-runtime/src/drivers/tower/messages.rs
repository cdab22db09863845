//! What a layer knows about requests and responses.

use std::fmt;
use std::sync::Arc;

use ::http::{Request, Response};
use retry_runtime_policy::Plan;

use crate::drivers::middleware::{Repeat, plan_of_request};
use crate::engine::CallSite;
use crate::http::head::Head;
use crate::http::key;

/// A layer's view of its service's requests and responses: `()` or [`Http`].
#[diagnostic::on_unimplemented(
    message = "this layer cannot retry a service from `{Req}` to `{Res}`",
    note = "a request must be `Clone`, and `RetryLayer::http` needs an `http::Request` and an `http::Response`",
    note = "for an HTTP body that is not `Clone`, use `RetryLayer::http(…).clone_body(…)`"
)]
pub trait Messages<Req, Res>: Clone {
    fn copy(&self, request: &Req) -> Option<Req>;
    fn repeat(request: &Req) -> Repeat;
    /// The policy that a request brings for itself.
    fn plan(request: &Req, site: &CallSite) -> Option<Plan>;
    /// The head of a response that is a failure.
    fn failure(response: &Res) -> Option<Head<'_>>;
}

#[diagnostic::do_not_recommend]
impl<Req: Clone, Res> Messages<Req, Res> for () {
    #[inline(always)]
    fn copy(&self, request: &Req) -> Option<Req> {
        Some(request.clone())
    }

    fn repeat(_: &Req) -> Repeat {
        Repeat::Freely
    }

    #[inline(always)]
    fn plan(_: &Req, _: &CallSite) -> Option<Plan> {
        None
    }

    #[inline(always)]
    fn failure(_: &Res) -> Option<Head<'_>> {
        None
    }
}

/// In a layer's type, marks one from [`RetryLayer::http`](super::RetryLayer::http).
#[derive(Clone, Debug)]
pub struct Http<C = ()>(pub(super) C);

impl<C: Bodies<B>, B, Out> Messages<Request<B>, Response<Out>> for Http<C> {
    fn copy(&self, request: &Request<B>) -> Option<Request<B>> {
        let mut copy = Request::new(self.0.copy(request.body())?);
        *copy.method_mut() = request.method().clone();
        *copy.uri_mut() = request.uri().clone();
        *copy.version_mut() = request.version();
        *copy.headers_mut() = request.headers().clone();
        *copy.extensions_mut() = request.extensions().clone();
        Some(copy)
    }

    fn repeat(request: &Request<B>) -> Repeat {
        Repeat::of(request.method(), request.headers(), || {
            // A body of any type cannot be searched.
            key::has_other_key(request.headers(), request.uri().path(), request.uri().query(), &[])
        })
    }

    #[inline]
    fn plan(request: &Request<B>, site: &CallSite) -> Option<Plan> {
        plan_of_request(request.extensions(), site)
    }

    #[inline]
    fn failure(response: &Response<Out>) -> Option<Head<'_>> {
        Some(Head { status: response.status(), headers: response.headers() }).filter(|head| head.is_failure())
    }
}

/// A layer's `clone_body`, or `()`.
#[diagnostic::on_unimplemented(
    message = "this layer cannot clone a body of type `{B}`",
    note = "add `.clone_body(|body: &{B}| …)`, which gives a copy, or `None` to send the request once"
)]
pub trait Bodies<B>: Clone {
    fn copy(&self, body: &B) -> Option<B>;
}

#[diagnostic::do_not_recommend]
impl<B: Clone> Bodies<B> for () {
    fn copy(&self, body: &B) -> Option<B> {
        Some(body.clone())
    }
}

type Copier<B> = Arc<dyn Fn(&B) -> Option<B> + Send + Sync>;

/// In a layer's type, stands for [`clone_body`](super::RetryLayer::clone_body) on bodies of type `B`.
pub struct CloneBody<B>(pub(super) Copier<B>);

impl<B> Bodies<B> for CloneBody<B> {
    fn copy(&self, body: &B) -> Option<B> {
        (self.0)(body)
    }
}

impl<B> Clone for CloneBody<B> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<B> fmt::Debug for CloneBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CloneBody").finish_non_exhaustive()
    }
}
