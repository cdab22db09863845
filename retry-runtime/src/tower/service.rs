//! The service that a layer makes.

use std::sync::Arc;
use std::task::{Context, Poll};

use tower_layer::Layer;
use tower_service::Service;

use super::errors::{Refusal, Rule, Text};
use super::future::ResponseFuture;
use super::layer::RetryLayer;
use super::messages::Messages;

/// A service with retries, made by a [`RetryLayer`] with the same parameters.
#[derive(Debug)]
pub struct Retry<S, M = (), W = (), R = (), T = ()> {
    inner: S,
    layer: Arc<RetryLayer<M, W, R, T>>,
    /// Worked out once, since a first try takes little longer than that does.
    watches_first_try: bool,
}

impl<S, M, W, R, T> Retry<S, M, W, R, T> {
    /// The service inside.
    pub fn get_ref(&self) -> &S {
        &self.inner
    }

    /// The same, to change.
    pub fn get_mut(&mut self) -> &mut S {
        &mut self.inner
    }

    /// The same, to keep.
    pub fn into_inner(self) -> S {
        self.inner
    }
}

impl<S: Clone, M, W, R, T> Clone for Retry<S, M, W, R, T> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), layer: Arc::clone(&self.layer), ..*self }
    }
}

impl<S, M: Clone, W: Clone, R: Clone, T: Clone> Layer<S> for RetryLayer<M, W, R, T> {
    type Service = Retry<S, M, W, R, T>;

    fn layer(&self, inner: S) -> Self::Service {
        Retry { inner, layer: Arc::new(self.clone()), watches_first_try: self.settings.watches_first_try() }
    }
}

impl<S, Req, M, W, R, T> Service<Req> for Retry<S, M, W, R, T>
where
    S: Service<Req> + Clone,
    M: Messages<Req, S::Response>,
    W: Rule<S::Error>,
    R: Refusal<S::Error>,
    T: Text<S::Error>,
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
        let layer = Arc::clone(&self.layer);
        // The calls inside a write are watched too, since what they do decides whether it may be repeated.
        if self.watches_first_try || !M::repeat(&request).is_safe() {
            ResponseFuture::start_watched(layer, &mut self.inner, request)
        } else {
            ResponseFuture::start(layer, &mut self.inner, request)
        }
    }
}
