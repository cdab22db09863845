//! Stands in for `testing/observer.rs` without the feature `testing`. All of it compiles to nothing.

use core::marker::PhantomData;
use core::task::{Context as TaskContext, Poll};
use core::time::Duration;

use super::{CallSite, MayRepeat};
use crate::{Context, GiveUp};

#[derive(Debug)]
pub(crate) struct Observer;

impl Observer {
    pub(crate) const NONE: Self = Self;

    #[inline(always)]
    pub(crate) fn new(_: &CallSite) -> Self {
        Self
    }

    #[cfg(feature = "tower")]
    #[inline(always)]
    pub(crate) fn is_wanted() -> bool {
        false
    }

    #[inline(always)]
    pub(crate) fn begin(&self, _: &CallSite, _: impl FnOnce() -> u32) {}

    #[inline(always)]
    pub(crate) fn hedge(&self) {}

    #[inline(always)]
    pub(crate) fn cut(&self) {}

    #[inline(always)]
    pub(crate) fn wait(&self, _: Duration) {}

    #[inline(always)]
    pub(crate) fn end(&self, _: Result<(), GiveUp>) {}

    #[inline(always)]
    pub(crate) fn watch<'a>(&self, _: MayRepeat, _: [Option<&'a Context>; 2]) -> Watch<'a> {
        Watch(PhantomData)
    }
}

/// This type has no values, since nothing is cut without the feature.
#[derive(Debug)]
pub enum WasCut {}

pub struct Watch<'a>(PhantomData<&'a Context>);

impl Watch<'_> {
    #[inline(always)]
    pub(crate) fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    pub(crate) fn poll<T>(
        &mut self,
        cx: &mut TaskContext<'_>,
        poll: impl FnOnce(&mut TaskContext<'_>) -> Poll<T>,
    ) -> Poll<Result<T, WasCut>> {
        poll(cx).map(Ok)
    }
}
