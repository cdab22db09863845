//! The service of a layer that has [`Options`]. A `Runner` makes its attempts, so its future is boxed.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tower_service::Service;

use super::errors::{ErrorLogging, ErrorRule, Refusal};
use super::layer::RetryLayer;
use super::messages::Messages;
use super::service::Retry;
use crate::classify::{Classification, ErrorText};
use crate::drivers::middleware::{Client, Options, RequestError, RequestOptions, Settings};
use crate::http::head::Head;

impl<S, Req, M, W, R, T, E> Service<Req> for Retry<S, M, W, R, T, Options<E>>
where
    S: Service<Req, Error = E, Response: Send, Future: Send> + Clone + Send + 'static,
    Req: Send + 'static,
    E: Send + 'static,
    M: Messages<Req, S::Response> + Send + Sync + 'static,
    W: ErrorRule<E> + Send + Sync + 'static,
    R: Refusal<E> + Send + Sync + 'static,
    T: ErrorLogging<E> + Send + Sync + 'static,
{
    type Response = S::Response;
    type Error = E;
    type Future = Pin<Box<dyn Future<Output = Result<S::Response, E>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), E>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Req) -> Self::Future {
        let (unready, spare) = (self.inner.clone(), self.inner.clone());
        // A call that may be held drops the ready service, so that it does not keep a concurrency permit
        // while it waits.
        let ready =
            Some(std::mem::replace(&mut self.inner, unready)).filter(|_| !self.layer.settings.may_hold());
        let sender = Sender { layer: Arc::clone(&self.layer), messages: PhantomData };
        Box::pin(async move { sender.call(ready, spare, request).await })
    }
}

/// Sends one request through a layer. The type parameters name the service's request and response.
struct Sender<Layer, Req, Res> {
    layer: Arc<Layer>,
    messages: PhantomData<fn(Req) -> Res>,
}

impl<M, W, R, T, E, Req, Res> Sender<RetryLayer<M, W, R, T, Options<E>>, Req, Res>
where
    M: Messages<Req, Res> + Send + Sync,
    W: ErrorRule<E> + Send + Sync,
    R: Refusal<E> + Send + Sync,
    T: ErrorLogging<E> + Send + Sync,
{
    async fn call<S>(&self, mut ready: Option<S>, spare: S, request: Req) -> Result<Res, E>
    where
        S: Service<Req, Response = Res, Error = E> + Clone,
    {
        let RetryLayer { settings, messages, options, .. } = &*self.layer;
        let plan = M::plan(&request, &settings.site).unwrap_or(settings.site.plan);
        let mut copy = messages.copy(&request);
        let (repeat, has_copy) = (M::repeat(&request), copy.is_some());
        let mut first = Some(request);
        let request_options =
            RequestOptions { plan, repeat, has_copy, needs_context: true, refusal: R::ERROR };
        let call = options.call(self, request_options, move |context| {
            let context = Arc::clone(context.expect("the runner has been given a context"));
            let request = first.take().unwrap_or_else(|| {
                let request = copy.take().expect("no attempt follows one that has left no copy");
                copy = messages.copy(&request);
                if copy.is_none() {
                    context.stop();
                }
                request
            });
            let (is_ready, mut service) = (ready.is_some(), ready.take().unwrap_or_else(|| spare.clone()));
            async move {
                if !is_ready {
                    if let Err(error) = poll_fn(|cx| service.poll_ready(cx)).await {
                        // By tower's contract, such a service cannot be used again.
                        context.stop();
                        return RequestError::sort(self, Err(error));
                    }
                }
                RequestError::sort(self, service.call(request).await)
            }
        });
        call.await
    }
}

impl<M, W, R, T, E, Req, Res> Client for Sender<RetryLayer<M, W, R, T, Options<E>>, Req, Res>
where
    M: Messages<Req, Res> + Send + Sync,
    W: ErrorRule<E> + Send + Sync,
    R: Send + Sync,
    T: ErrorLogging<E> + Send + Sync,
{
    type Reply = Res;
    type Error = E;

    fn failure(reply: &Res) -> Option<Head<'_>> {
        M::failure(reply)
    }

    fn classify(&self, error: &E) -> Classification {
        self.layer.rule.classify(error)
    }

    fn takes(&self, error: &E, classification: &Classification) -> bool {
        self.layer.rule.takes(error, classification)
    }

    fn text(error: &E) -> ErrorText<'_> {
        T::of::<W>(error)
    }

    fn settings(&self) -> &Settings {
        &self.layer.settings
    }
}
