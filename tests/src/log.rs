//! Collects one future's `tracing` events.

use std::cell::RefCell;
use std::io;
use std::sync::Once;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

tokio::task_local! {
    static LINES: RefCell<Vec<String>>;
}

struct Collector;

impl io::Write for Collector {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        // Outside `logged`, nobody is listening.
        let _ = LINES.try_with(|lines| lines.borrow_mut().push(String::from_utf8_lossy(event).trim().into()));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The output of `future`, and each event with the target `retry` that it emitted.
pub async fn logged<F: Future>(future: F) -> (F::Output, Vec<String>) {
    // One subscriber for all tests: with one for each, tracing's cache of call sites races between threads.
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let layer = tracing_subscriber::fmt::layer().without_time().with_writer(|| Collector);
        tracing_subscriber::registry()
            .with(layer)
            .with(Targets::new().with_target("retry", Level::TRACE))
            .init();
    });
    LINES.scope(RefCell::default(), async { (future.await, LINES.with(RefCell::take)) }).await
}
