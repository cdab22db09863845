//! Stands in for `test_clock.rs` without the feature `testing`. A real clock needs no help.

use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime::Handle;

use super::Store;

pub(super) struct ClockHold;

impl ClockHold {
    pub(super) fn new(_: &Handle) -> Self {
        Self
    }
}

#[derive(Default)]
pub(super) struct FastForward(());

impl FastForward {
    pub(super) fn start(&mut self, _: &Store, _: Duration) -> bool {
        false
    }

    pub(super) fn poll(&mut self, _: &mut Context<'_>, _: &Store, _: &[Box<str>], _: bool) -> Poll<bool> {
        Poll::Ready(false)
    }
}
