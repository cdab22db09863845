//! The wrapper that adds up the [`Writes`] inside an attempt, and reports the attempt's own.
//!
//! Every attempt has one. It lies outside a timeout and a hedge, so that it still knows of a write that they
//! have dropped.

use core::pin::Pin;
use core::task::{Context as TaskContext, Poll};

use super::{AttemptNotes, Report, Writes};

/// The writes of one attempt. All of them are in the thread's total.
#[derive(Clone, Copy, Debug)]
pub struct AttemptWrites {
    /// The writes of the calls and requests inside the attempt.
    pub(crate) inner: Writes,
    /// The attempt itself, if it is a write.
    pub(crate) own: Writes,
}

impl AttemptWrites {
    pub(crate) const NONE: Self = Self { inner: Writes::NONE, own: Writes::NONE };

    /// Adds these to the notes of their attempt.
    #[inline(always)]
    pub fn add_to<T>(self, (result, notes): (T, AttemptNotes)) -> (T, AttemptNotes) {
        (result, AttemptNotes { writes: self, ..notes })
    }
}

/// Adds up the writes of an attempt, part by part. A part is one poll, or the whole of a blocking attempt.
#[derive(Debug)]
pub struct Tracker<R> {
    /// Between parts, this is the writes inside the attempt so far. During a part it is the thread's total
    /// without those, which saves the register that a second value would take.
    inner: Writes,
    report: R,
}

impl<R: Report> Tracker<R> {
    /// Wraps an async attempt.
    #[inline(always)]
    pub fn around<F: Future>(report: R, attempt: F) -> Tracked<R, F> {
        Tracked { tracker: Self { inner: Writes::NONE, report }, attempt }
    }

    /// Like `around`, but also runs `start` as a part. A closure's own statements may write too.
    #[inline(always)]
    pub(crate) fn start<F: Future>(report: R, start: impl FnOnce() -> F) -> Tracked<R, F> {
        let _key = report.show_key();
        let before = Writes::total();
        let attempt = start();
        Tracked { tracker: Self { inner: report.cover(Writes::since(before)), report }, attempt }
    }

    /// Wraps more of a stream's attempt, which has made the writes `inner` so far.
    #[cfg(feature = "stream")]
    pub(crate) fn resume<F: Future>(report: R, inner: Writes, more: F) -> Tracked<R, F> {
        Tracked { tracker: Self { inner, report }, attempt: more }
    }

    /// Begins a blocking attempt. This takes no closure, because the borrow checker would blame that closure
    /// for the mistakes of the body.
    #[inline(always)]
    pub fn enter(report: R) -> BlockingAttempt<R> {
        BlockingAttempt { _key: report.show_key(), tracker: Self { inner: Writes::total(), report } }
    }

    #[inline(always)]
    fn begin_part(&mut self) {
        self.inner = Writes::since(self.inner);
    }

    /// Returns the attempt's writes so far. They are not stored, so that a success need not work them out.
    #[inline(always)]
    fn end_part(&mut self) -> AttemptWrites {
        let inner = self.report.cover(Writes::since(self.inner));
        AttemptWrites { inner, own: self.report.own() }
    }
}

/// A blocking attempt that has begun.
#[derive(Debug)]
pub struct BlockingAttempt<R: Report> {
    tracker: Tracker<R>,
    _key: R::ShownKey,
}

impl<R: Report> BlockingAttempt<R> {
    /// Ends the attempt, and pairs its `output` with its writes.
    #[inline(always)]
    pub fn leave<T>(mut self, output: T) -> (T, AttemptWrites) {
        (output, self.tracker.end_part())
    }
}

pin_project_lite::pin_project! {
    /// An attempt whose writes are added up. It is written by hand because an `async fn` would store the
    /// attempt twice.
    // With the tracker first, one register addresses both it and the whole.
    #[repr(C)]
    pub struct Tracked<R, F> {
        tracker: Tracker<R>,
        #[pin]
        attempt: F,
    }
}

impl<R: Report, F: Future> Future for Tracked<R, F> {
    type Output = (F::Output, AttemptWrites);

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut TaskContext<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let _key = this.tracker.report.show_key();
        this.tracker.begin_part();
        match this.attempt.poll(cx) {
            Poll::Ready(output) => Poll::Ready((output, this.tracker.end_part())),
            Poll::Pending => {
                this.tracker.inner = this.tracker.end_part().inner;
                Poll::Pending
            }
        }
    }
}
