//! Finds out whether reqwest has followed a redirect, which it does not tell.
//!
//! A server that answers 301, 302 or 303 may have acted on the request. What the next server says, or that it
//! cannot be reached, then proves nothing. Two things show a redirect, both in tower-http's `FollowRedirect`,
//! which reqwest uses:
//!
//! - After it has prepared the next request, it wakes its own task and returns `Pending`.
//! - It keeps a copy of the body to send again, and drops that early when it turns the request into a GET.
//!
//! Either sign takes the proof away. A body that lives on does not show a harmless 307 or 308: the connection
//! holds a copy too, for as long as the server has not read it.
//!
//! The tests of `send_checked` hold both against the real client.

use crate::classify::{Applied, ErrorDetails};

/// What is known of the way that a request took.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(
    any(not(feature = "reqwest"), target_arch = "wasm32"),
    allow(dead_code, reason = "only reqwest outside a browser can be watched")
)]
pub(crate) enum Route {
    /// The request was not redirected.
    Direct,
    Redirected,
    #[default]
    Unknown,
}

/// What is known of a request, beside its result.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sent {
    pub(crate) route: Route,
    pub(crate) has_key: bool,
    /// `send_checked` has counted the request as a write that failed, and yet may have worked.
    pub(crate) is_failed_write: bool,
}

impl Sent {
    /// This is used when the user hands us a reply, and so promises that it answers their own request.
    pub(crate) const DIRECT: Self = Self { route: Route::Direct, has_key: false, is_failed_write: false };

    /// Whether the whole request had no effect. `last_part` says whether its last exchange had none.
    pub(crate) fn had_no_effect(self, last_part: bool) -> bool {
        last_part && self.route == Route::Direct
    }

    pub(crate) fn details(self) -> ErrorDetails {
        let applied = match self.route {
            Route::Redirected => Applied::Redirected,
            _ if self.is_failed_write => Applied::Counted,
            _ => Applied::NotKnown,
        };
        ErrorDetails { has_key: self.has_key, applied, ..ErrorDetails::NONE }
    }
}

#[cfg(all(feature = "reqwest", not(target_arch = "wasm32")))]
pub(crate) use watched::{of_reply, send};

#[cfg(all(feature = "reqwest", not(target_arch = "wasm32")))]
mod watched {
    use std::future::poll_fn;
    use std::pin::pin;
    use std::sync::{Arc, Mutex, PoisonError, Weak};
    use std::task::{Context, Wake, Waker};
    use std::thread::{self, ThreadId};

    use bytes::Bytes;
    use reqwest::{Body, Request, Response};

    use super::{Route, Sent};

    /// Sends `request` by calling `start`, and watches for a redirect. The result is also stored in the
    /// reply's extensions.
    pub(crate) async fn send<E, F: Future<Output = Result<Response, E>>>(
        mut request: Request,
        start: impl FnOnce(Request) -> F,
    ) -> (F::Output, Sent) {
        let has_key = crate::http::key::has_key(request.headers());
        let length = request.body().and_then(Body::as_bytes).map_or(0, <[u8]>::len);
        let is_stream = request.body().is_some_and(|body| body.as_bytes().is_none());
        // reqwest keeps no copy of a stream or of an empty body, so there is nothing to watch then.
        let body = (length > 0).then(|| witness(&mut request));
        let mut sending = pin!(start(request));
        let (wakes, mut has_dropped_body) = (Arc::new(SelfWakeDetector::default()), false);
        let mut result = poll_fn(|cx| {
            let poll = wakes.around(cx, |cx| sending.as_mut().poll(cx));
            has_dropped_body |=
                poll.is_pending() && body.as_ref().is_some_and(|body| body.strong_count() == 0);
            poll
        })
        .await;
        let route = match (wakes.state().has_woken_itself, has_dropped_body) {
            (true, _) => Route::Redirected,
            (false, false) if !is_stream => Route::Direct,
            (false, _) => Route::Unknown,
        };
        let sent = Sent { route, has_key, ..Sent::default() };
        if let Ok(reply) = &mut result {
            reply.extensions_mut().insert(sent);
        }
        (result, sent)
    }

    /// What [`send`] has learnt of the request that `reply` answers.
    pub(crate) fn of_reply(reply: &Response) -> Sent {
        reply.extensions().get().copied().unwrap_or_default()
    }

    /// Wraps the request's body, and returns a handle that is alive for as long as any copy of the body is.
    fn witness(request: &mut Request) -> Weak<Body> {
        struct Owner(Arc<Body>);

        impl AsRef<[u8]> for Owner {
            fn as_ref(&self) -> &[u8] {
                self.0.as_bytes().unwrap_or_default()
            }
        }

        let body = Arc::new(request.body_mut().take().unwrap_or_default());
        let witness = Arc::downgrade(&body);
        *request.body_mut() = Some(Bytes::from_owner(Owner(body)).into());
        witness
    }

    /// Passes wakes on to the task, and notes one that the future makes while it is polled.
    #[derive(Default)]
    struct SelfWakeDetector(Mutex<WakeState>);

    #[derive(Default)]
    struct WakeState {
        task: Option<Waker>,
        /// The thread that is polling the future now. A wake from any other thread comes from the
        /// connection's task, and is not a redirect.
        polling: Option<ThreadId>,
        has_woken_itself: bool,
    }

    impl SelfWakeDetector {
        fn state(&self) -> std::sync::MutexGuard<'_, WakeState> {
            self.0.lock().unwrap_or_else(PoisonError::into_inner)
        }

        fn around<T>(self: &Arc<Self>, cx: &Context<'_>, poll: impl FnOnce(&mut Context<'_>) -> T) -> T {
            self.state().task = Some(cx.waker().clone());
            self.state().polling = Some(thread::current().id());
            let output = poll(&mut Context::from_waker(&Arc::clone(self).into()));
            self.state().polling = None;
            output
        }
    }

    impl Wake for SelfWakeDetector {
        fn wake(self: Arc<Self>) {
            let task = self.state().task.clone();
            task.into_iter().for_each(Waker::wake);
        }

        fn wake_by_ref(self: &Arc<Self>) {
            let mut state = self.state();
            state.has_woken_itself |= state.polling.is_some_and(|thread| thread == thread::current().id());
            drop(state);
            Arc::clone(self).wake();
        }
    }
}

/// Sends `request`. A browser follows redirects where we cannot see them, so the route is always unknown.
#[cfg(all(feature = "reqwest", target_arch = "wasm32"))]
pub(crate) async fn send<F: Future>(
    request: reqwest::Request,
    start: impl FnOnce(reqwest::Request) -> F,
) -> (F::Output, Sent) {
    let sent =
        Sent { route: Route::Unknown, has_key: super::key::has_key(request.headers()), ..Sent::default() };
    (start(request).await, sent)
}

#[cfg(all(feature = "reqwest", target_arch = "wasm32"))]
pub(crate) fn of_reply(_: &reqwest::Response) -> Sent {
    Sent::default()
}
