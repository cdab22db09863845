//! One request's attempts. An `async` block could not be named as a service's future, except in a box.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use tower_service::Service;

use super::call::{EffectGuard, RequestCall};
use super::errors::{ErrorLogging, ErrorRule, Refusal};
use super::layer::RetryLayer;
use super::messages::Messages;
use crate::classify::{Classification, ErrorText};
use crate::drivers::middleware::Settings;
use crate::engine::{Admission, AttemptWrites, Reporter, Safety, Tracked, Tracker};
use crate::events;
use crate::{GiveUp, platform};

pin_project_lite::pin_project! {
    /// The future of a [`Retry`](super::Retry). It allocates nothing unless it waits.
    pub struct ResponseFuture<S, Req, M = (), W = (), R = (), T = ()>
    where
        S: Service<Req>,
    {
        // This is `None` while the call waits.
        #[pin]
        attempt: Option<PendingResponse<S::Future>>,
        // The request that the next attempt sends.
        request: Option<Req>,
        service: S,
        // This is `None` during a first attempt that no option needs to see.
        progress: Option<RequestState>,
        layer: Arc<RetryLayer<M, W, R, T>>,
    }
}

pin_project_lite::pin_project! {
    struct PendingResponse<F> {
        #[pin]
        response: Tracked<Option<Reporter<'static>>, F>,
        running: EffectGuard,
    }
}

/// Starts an attempt. With no `safety`, it has nothing to report to the calls further out.
#[inline(always)]
fn running<F: Future>(safety: Option<Safety>, start: impl FnOnce() -> F) -> Option<PendingResponse<F>> {
    Some(PendingResponse {
        response: Tracker::start(safety.map(|safety| Reporter::new(safety, None)), start),
        running: EffectGuard,
    })
}

struct RequestState {
    call: RequestCall,
    /// The wait is boxed, so that a first attempt does not carry a timer's bytes, and so that the future is
    /// `Unpin` if its attempt is.
    sleep: Option<Pin<Box<dyn Future<Output = ()> + Send + Sync>>>,
}

impl RequestState {
    #[inline]
    fn start(settings: &Settings, is_write: bool) -> Self {
        Self { call: RequestCall::start(settings, is_write), sleep: None }
    }

    /// Admits the first attempt now, unless it may be held. A hold must fit an inherited deadline, which is
    /// known only once the future is polled.
    fn admits_at_once(&mut self, settings: &Settings) -> bool {
        !settings.may_hold() && matches!(self.call.before_attempt(settings), Admission::Run)
    }
}

impl<S, Req, M, W, R, T> ResponseFuture<S, Req, M, W, R, T>
where
    S: Service<Req> + Clone,
    M: Messages<Req, S::Response>,
    W: ErrorRule<S::Error>,
    R: Refusal<S::Error>,
    T: ErrorLogging<S::Error>,
{
    /// Makes the first attempt on a service that is `ready`.
    #[inline(always)]
    pub(super) fn start(layer: Arc<RetryLayer<M, W, R, T>>, ready: &mut S, request: Req) -> Self {
        let copy = layer.messages.copy(&request);
        Self {
            attempt: running(None, || ready.call(request)),
            request: copy,
            service: ready.clone(),
            progress: None,
            layer,
        }
    }

    /// Like `start`, but for settings that [need to see the first attempt](Settings::watches_first_try).
    #[inline(always)]
    pub(super) fn start_watched(layer: Arc<RetryLayer<M, W, R, T>>, ready: &mut S, request: Req) -> Self {
        let repeat = M::repeat(&request);
        let safety = layer.settings.safety_of(repeat);
        let mut progress = RequestState::start(&layer.settings, !layer.settings.is_idempotent(repeat));
        if R::ERROR.is_none() || progress.admits_at_once(&layer.settings) {
            let copy = layer.messages.copy(&request);
            let repeat = || copy.as_ref().map(M::repeat);
            let attempt = running(Some(safety), || {
                progress.call.begin(&layer.settings, repeat, || ready.call(request))
            });
            return Self { attempt, request: copy, service: ready.clone(), progress: Some(progress), layer };
        }
        let unready = ready.clone();
        let service = mem::replace(ready, unready);
        Self { attempt: None, request: Some(request), service, progress: Some(progress), layer }
    }

    /// Handles an error, or a reply with an error status. Returns that result if the call ends with it.
    #[cold]
    #[inline(never)]
    fn fail(
        self: Pin<&mut Self>,
        result: Result<S::Response, S::Error>,
        writes: AttemptWrites,
    ) -> Option<Result<S::Response, S::Error>> {
        let mut this = self.project();
        // The attempt may hold a permit, and its result a connection, so neither is kept for the wait.
        this.attempt.set(None);
        let (settings, repeat) = (&this.layer.settings, this.request.as_ref().map(M::repeat));
        let progress = this.progress.get_or_insert_with(|| RequestState::start(settings, false));
        let wait = match result.as_ref().map(M::failure) {
            Ok(head) => head.and_then(|head| {
                let takes = |classification: &mut _| settings.takes(head, classification);
                progress.call.on_failure(
                    settings,
                    (repeat, writes),
                    (Classification::of(&head), takes),
                    ErrorText::Display(&head),
                )
            }),
            Err(error) => {
                let rule = &this.layer.rule;
                let takes = |classification: &mut _| rule.takes(error, classification);
                progress.call.on_failure(
                    settings,
                    (repeat, writes),
                    (rule.classify(error), takes),
                    T::of::<W>(error),
                )
            }
        };
        let Some(wait) = wait else {
            // The request is dropped so that even a poll after the end sends nothing.
            *this.request = None;
            return Some(result);
        };
        progress.sleep = Some(Box::pin(platform::sleep(wait)));
        None
    }

    /// Waits until the next attempt has begun, or until the call ends without one.
    #[cold]
    #[inline(never)]
    fn poll_next_attempt(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        let mut this = self.project();
        let settings = &this.layer.settings;
        let progress = this.progress.get_or_insert_with(|| RequestState::start(settings, false));
        let (stop, error) = loop {
            if let Some(sleep) = &mut progress.sleep {
                ready!(sleep.as_mut().poll(cx));
                progress.sleep = None;
            }
            // Readiness comes before admission: it may take long, and a breaker may open meanwhile.
            if let Err(error) = ready!(this.service.poll_ready(cx)) {
                // By tower's contract, such a service cannot be used again.
                break (GiveUp::Permanent.into(), error);
            }
            let held = match progress.call.before_attempt(settings) {
                Admission::Run => {
                    let request = this.request.take().expect("a request with no copy has one attempt");
                    let safety = settings.safety_of(M::repeat(&request));
                    *this.request = this.layer.messages.copy(&request);
                    let repeat = || this.request.as_ref().map(M::repeat);
                    this.attempt.set(running(Some(safety), || {
                        progress.call.begin(settings, repeat, || this.service.call(request))
                    }));
                    return Poll::Ready(Ok(()));
                }
                Admission::Hold(pause, release) => Ok(release.or(platform::sleep(pause.wait()))),
                Admission::Stop(stop) => Err(stop),
            };
            // A clone is not ready, so this gives back a permit that the service holds.
            *this.service = this.service.clone();
            match held {
                Ok(sleep) => progress.sleep = Some(Box::pin(sleep)),
                Err(stop) => {
                    let refuse = R::ERROR.expect("only a breaker or a cooldown refuses an attempt");
                    break (stop, refuse(progress.call.refused(stop)));
                }
            }
        };
        progress.call.finish(settings, stop, T::of::<W>(&error));
        Poll::Ready(Err(error))
    }
}

impl<S, Req, M, W, R, T> Future for ResponseFuture<S, Req, M, W, R, T>
where
    S: Service<Req> + Clone,
    M: Messages<Req, S::Response>,
    W: ErrorRule<S::Error>,
    R: Refusal<S::Error>,
    T: ErrorLogging<S::Error>,
{
    type Output = Result<S::Response, S::Error>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        loop {
            let mut this = self.as_mut().project();
            let Some(attempt) = this.attempt.as_mut().as_pin_mut().map(|attempt| attempt.project().response)
            else {
                ready!(self.as_mut().poll_next_attempt(cx))?;
                continue;
            };
            let (result, writes) = match this.progress {
                None => ready!(attempt.poll(cx)),
                Some(progress) => match ready!(progress.call.poll(&this.layer.settings, attempt, cx)) {
                    Ok(ended) => ended,
                    Err(cut) => {
                        this.attempt.set(None);
                        progress.call.on_cut(&this.layer.settings, cut);
                        continue;
                    }
                },
            };
            if result.as_ref().is_ok_and(|response| M::failure(response).is_none()) {
                match this.progress {
                    Some(progress) => progress.call.on_success(&this.layer.settings),
                    None => events::count_success(&this.layer.settings.site),
                }
                return Poll::Ready(result);
            }
            if let Some(result) = self.as_mut().fail(result, writes) {
                return Poll::Ready(result);
            }
        }
    }
}

impl<S: Service<Req>, Req, M, W, R, T> fmt::Debug for ResponseFuture<S, Req, M, W, R, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.layer.settings.describe("ResponseFuture", f)
    }
}
