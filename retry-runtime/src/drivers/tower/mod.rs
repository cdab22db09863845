//! Retries as a [tower](https://docs.rs/tower) layer.
//!
//! ```
//! use retry_runtime::tower::RetryLayer;
//! use retry_runtime::{Breaker, Policy};
//! use std::{io, time::Duration};
//! use tower::{ServiceBuilder, ServiceExt};
//!
//! const POLICY: Policy = Policy::exponential(Duration::from_millis(200)).foreground().max_attempts(4).build();
//! static PRICES: Breaker = Breaker::new();
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> io::Result<()> {
//! let prices = ServiceBuilder::new()
//!     .layer(RetryLayer::new(POLICY).name("prices").breaker(&PRICES))
//!     .service_fn(async |item: &str| Ok::<_, io::Error>(item.len()));
//! assert_eq!(prices.oneshot("tea").await?, 3);
//! # Ok(()) }
//! ```

mod boxed;
mod call;
mod errors;
mod future;
mod layer;
mod messages;
mod service;

pub use errors::{Logged, Refusable, When};
pub use future::ResponseFuture;
pub use layer::RetryLayer;
pub use messages::{CloneBody, Http};
pub use service::Retry;

pub use crate::drivers::middleware::Options;
