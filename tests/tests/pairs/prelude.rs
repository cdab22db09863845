//! What the generated functions call.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
pub use std::time::Duration;

pub use retry_tests::retry_runtime as runtime;
pub use retry_tests::tokio;
pub use runtime::durable::Store;
pub use runtime::*;

#[derive(Debug, Transient)]
#[transient(crate = runtime)]
pub enum Fault {
    #[transient(no_effect)]
    Busy,
    #[transient(no_effect)]
    Limited,
    Expired,
    Ours,
}

macro_rules! from {
    ($($ours:ty),*) => {$(
        impl From<$ours> for Fault {
            fn from(_: $ours) -> Self {
                Self::Ours
            }
        }
    )*};
}

from!(TimedOut, Refused, DurableError);

pub const POLICY: Policy = Policy::network().build();

pub struct World {
    pub store: Store,
    pub key: usize,
    pub budget: Budget,
    pub breaker: Breaker,
    pub cooldown: Cooldown,
    pub control: Control,
    failures: u32,
    calls: AtomicU32,
}

impl World {
    pub fn call(&self, text: &str) -> Result<u32, Fault> {
        assert_eq!(text, "text");
        match self.calls.fetch_add(1, Relaxed) {
            calls if calls >= self.failures => Ok(calls + 1),
            1 => Err(Fault::Limited),
            _ => Err(Fault::Busy),
        }
    }
}

pub type Call = for<'a> fn(&'a World) -> std::pin::Pin<Box<dyn Future<Output = Result<u32, Fault>> + Send + 'a>>;

/// Each function gets over two failures, and ends if they never stop.
pub fn run(calls: &[(&str, Call)]) {
    let _waits = testing::skip_all_waits();
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let store = Store::open("sqlite::memory:").await.unwrap();
        for (key, (options, call)) in calls.iter().enumerate() {
            for failures in [2, u32::MAX] {
                let (budget, breaker, cooldown, control) = (Budget::new(99), Breaker::new(), Cooldown::new(), Control::new());
                let world = World { store: store.clone(), key, budget, breaker, cooldown, control, failures, calls: 0.into() };
                let (result, calls) = (call(&world).await, world.calls.into_inner());
                match failures {
                    2 => assert!(matches!(result, Ok(3)), "{options}: {result:?}"),
                    _ => assert!(matches!(result, Err(Fault::Busy) | Ok(0)) && (3..=11).contains(&calls), "{options}: {result:?}, {calls}"),
                }
            }
        }
    });
}
