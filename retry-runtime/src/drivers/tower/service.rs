//! The service that a layer makes.

use std::sync::Arc;
use std::task::{Context, Poll};

use retry_runtime_policy::Plan;
use tower_layer::Layer;
use tower_service::Service;

use super::errors::{ErrorLogging, ErrorRule, Refusal};
use super::future::ResponseFuture;
use super::layer::RetryLayer;
use super::messages::Messages;
use crate::engine::Observer;

/// A service with retries, made by a [`RetryLayer`] with the same parameters.
#[derive(Debug)]
pub struct Retry<S, M = (), W = (), R = (), T = (), O = ()> {
    pub(super) inner: S,
    pub(super) layer: Arc<RetryLayer<M, W, R, T, O>>,
    /// This is worked out once, because working it out would take nearly as long as a whole first attempt.
    watches_first_try: bool,
}

impl<S, M, W, R, T, O> Retry<S, M, W, R, T, O> {
    /// The service inside.
    pub fn get_ref(&self) -> &S {
        &self.inner
    }

    /// Returns a mutable reference to the service inside.
    pub fn get_mut(&mut self) -> &mut S {
        &mut self.inner
    }

    /// Returns the service inside, without the retries.
    pub fn into_inner(self) -> S {
        self.inner
    }
}

impl<S: Clone, M, W, R, T, O> Clone for Retry<S, M, W, R, T, O> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), layer: Arc::clone(&self.layer), ..*self }
    }
}

impl<S, M: Clone, W: Clone, R: Clone, T: Clone, O: Clone> Layer<S> for RetryLayer<M, W, R, T, O> {
    type Service = Retry<S, M, W, R, T, O>;

    fn layer(&self, inner: S) -> Self::Service {
        Retry { inner, layer: Arc::new(self.clone()), watches_first_try: self.settings.watches_first_try() }
    }
}

impl<S, Req, M, W, R, T> Service<Req> for Retry<S, M, W, R, T>
where
    S: Service<Req> + Clone,
    M: Messages<Req, S::Response>,
    W: ErrorRule<S::Error>,
    R: Refusal<S::Error>,
    T: ErrorLogging<S::Error>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = ResponseFuture<S, Req, M, W, R, T>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: Req) -> Self::Future {
        if let Some(plan) = M::plan(&request, &self.layer.settings.site) {
            return ResponseFuture::start_watched(with_plan(&self.layer, plan), &mut self.inner, request);
        }
        let layer = Arc::clone(&self.layer);
        // The calls inside a write are watched too, since what they do decides whether it may be repeated.
        if self.watches_first_try || !M::repeat(&request).is_safe() || Observer::is_wanted() {
            ResponseFuture::start_watched(layer, &mut self.inner, request)
        } else {
            ResponseFuture::start(layer, &mut self.inner, request)
        }
    }
}

/// A copy of `layer`, for one request that brings its own policy.
#[cold]
fn with_plan<M: Clone, W: Clone, R: Clone, T: Clone>(
    layer: &RetryLayer<M, W, R, T>,
    plan: Plan,
) -> Arc<RetryLayer<M, W, R, T>> {
    let mut layer = layer.clone();
    layer.settings.site.plan = plan;
    Arc::new(layer)
}
