//! Mistaken programs with their error's advice applied, where that needs a feature. Compiling them is the test.
//!
//! The others are in `ui-tests/tests/advice`, which also checks the `message:` comments here against its snapshots.
//! It cannot draw the messages of the modules below, since it has the default features.

#![deny(warnings)]
#![allow(dead_code, reason = "these are compiled, and never called")]

use std::io;

use retry_runtime::durable::Store;
use retry_runtime::{Control, Policy, retry};

// message: `control` needs retry-runtime's `control` feature; turn it on in Cargo.toml
// advice: turn it on in Cargo.toml
#[retry(network, control = control)]
async fn controlled(control: &Control) -> io::Result<()> {
    Ok(())
}

// message: a `durable` record with no count and no deadline might never end; add a `deadline`, or a number for
//   `max_attempts`
// advice: add a `deadline`
#[retry(reconnect, deadline = 24h, name = "feed", durable(store, key = 1))]
async fn stored_for_a_day(store: &Store) -> io::Result<()> {
    Ok(())
}
// advice: a number for `max_attempts`
#[retry(reconnect, max_attempts = 30, name = "feed", durable(store, key = 1))]
async fn stored_thirty_times(store: &Store) -> io::Result<()> {
    Ok(())
}

// message: a `durable` record keeps a count of at most 30 for a `case`; write a number for its `max_attempts`
// advice: write a number for its `max_attempts`
#[retry(network, name = "feed", durable(store, key = 1), case(on = _, fixed(1m), max_attempts = 30))]
async fn stored_with_a_case(store: &Store) -> io::Result<()> {
    Ok(())
}

// message: `idempotency_key` needs retry-runtime's `uuid` feature; turn it on in Cargo.toml
// advice: turn it on in Cargo.toml
#[retry(network, context = cx)]
async fn key(client: &reqwest::Client) -> reqwest::Result<reqwest::Response> {
    client.post("").header("Idempotency-Key", cx.idempotency_key().to_string()).send().await
}

// message: an error of reqwest, tonic or sqlx needs retry-runtime's feature of that name, and the version that
//   it is for
// advice: needs retry-runtime's feature of that name
#[retry(network)]
async fn with_the_feature() -> Result<(), tonic::Status> {
    Ok(())
}

#[retry(network, on = transient)]
async fn in_place_of_grpc_codes() -> Result<(), tonic::Status> {
    Ok(())
}

// message: `anyhow::Error` and `eyre::Report` have the trait with retry-runtime's `anyhow` and `eyre`
//   features
// advice: with retry-runtime's `anyhow` and `eyre` features
fn runners(policy: Policy) {
    let _ = (policy.runner::<anyhow::Error>(), policy.runner::<eyre::Report>());
}

// message: `status(…)` needs retry-runtime's `reqwest` or `http` feature; turn one on in Cargo.toml
// advice: turn one on in Cargo.toml
#[retry(network, on = status(409))]
async fn conflict() -> io::Result<()> {
    Ok(())
}

// message: `status` takes numbers, ranges and constants, joined by `|`; write `status(409 | 500..=599)`
// advice: write `status(409 | 500..=599)`
#[retry(network, on = status(409 | 500..=599))]
async fn several() -> io::Result<()> {
    Ok(())
}

// message: an HTTP status has three digits; write one such as `status(409)`
// advice: write one such as `status(409)`
#[retry(network, on = status(409))]
async fn three_digits() -> reqwest::Result<()> {
    Ok(())
}

// message: unknown option `retry_on`; write `on`, as in `on = Busy | status(409)`
// advice: write `on`, as in `on = Busy | status(409)`
#[retry(network, on = Busy | status(409))]
async fn busy() -> anyhow::Result<()> {
    Ok(())
}

#[derive(Debug, thiserror::Error)]
#[error("too busy")]
struct Busy;

// message: `durable` needs retry-runtime's `sqlite` or `postgres` feature; turn one on in Cargo.toml
// advice: turn one on in Cargo.toml
#[retry(network, name = "a", durable(store = store, key = 1))]
async fn stored(store: &Store) -> anyhow::Result<()> {
    Ok(())
}

// message: `durable` needs a `name`, which records are stored under so that renaming the function loses
//   nothing; add `name = "…"`
// advice: add `name = "…"`
#[retry(network, durable(store = store, key = 1), name = "named")]
async fn named(store: &Store) -> anyhow::Result<()> {
    Ok(())
}

// message: `durable` takes a `store`, a `key` and, if the work has one, an `input`; write `durable(store =
//   store, key = id, input = &order)`
// advice: write `durable(store = store, key = id, input = &order)`
#[retry(network, name = "d", durable(store = store, key = id, input = &order))]
async fn whole(store: &Store, id: &str, order: Vec<u8>) -> anyhow::Result<usize> {
    Ok(order.len())
}

// message: `hedge` cannot be combined with `durable`: a record has one attempt at a time; remove one of them
// advice: remove one of them
#[retry(network, name = "c", durable(store = store, key = 1))]
async fn without_the_hedge(store: &Store) -> anyhow::Result<()> {
    Ok(())
}

#[retry(network, name = "c", hedge = 50ms)]
async fn without_the_store() -> anyhow::Result<()> {
    Ok(())
}

// message: durable methods with one name would take each other's records; give each its own
// advice: give each its own
#[retry(network, durable(store = self.store, key = id))]
impl Client {
    #[retry(name = "pull")]
    async fn pull(&self, id: &str) -> anyhow::Result<()> {
        Ok(())
    }

    #[retry(name = "push")]
    async fn push(&self, id: &str) -> anyhow::Result<()> {
        Ok(())
    }
}

struct Client {
    store: Store,
}

/// For "`status(…)` cannot see the HTTP status inside a …" and "`check_status_with_body` cannot read the body of …".
mod status {
    use retry_runtime::http::HttpError;
    use retry_runtime::retry;

    #[derive(Debug, thiserror::Error, retry_runtime::Transient)]
    enum Derived {
        #[error(transparent)]
        Http(#[from] HttpError),
    }

    #[derive(Debug, thiserror::Error)]
    enum Plain {
        #[error("the request failed")]
        Http(#[from] HttpError),
        #[error("status {0}")]
        Status(u16),
    }

    #[retry(network, on = status(409))]
    async fn with_the_derive() -> Result<(), Derived> {
        Ok(())
    }

    #[retry(network, on = cause(status(409)))]
    async fn by_source() -> Result<(), Plain> {
        Ok(())
    }

    #[retry(network, on = Plain::Status(409))]
    async fn by_variant() -> Result<(), Plain> {
        Ok(())
    }

    #[retry(network, when = |error| matches!(error, Plain::Status(409)))]
    async fn by_test() -> Result<(), Plain> {
        Ok(())
    }

    fn read_by_hand(response: http::Response<()>, bytes: Vec<u8>) -> HttpError {
        let (status, headers) = (response.status(), response.headers());
        HttpError::new(status, headers).with_body(bytes)
    }
}

/// For the messages that begin "this layer cannot".
mod layer {
    use std::io;

    use retry_runtime::Policy;
    use retry_runtime::tower::RetryLayer;
    use tower::{Layer, ServiceExt, service_fn};

    #[derive(retry_runtime::Transient)]
    struct Derived;

    struct Body;

    fn with_a_test(policy: Policy) -> impl Future {
        let service = service_fn(async |_: u8| Err::<(), _>(String::new()));
        RetryLayer::new(policy).when(|error: &String| error.contains("busy")).layer(service).oneshot(1)
    }

    fn with_the_derive(policy: Policy) -> impl Future {
        let service = service_fn(async |_: u8| Err::<(), _>(Derived));
        RetryLayer::new(policy).layer(service).oneshot(1)
    }

    fn with_a_copier(policy: Policy) -> impl Future {
        let service = service_fn(async |_: http::Request<Body>| io::Result::Ok(http::Response::new(())));
        RetryLayer::http(policy)
            .clone_body(|_body: &Body| None)
            .layer(service)
            .oneshot(http::Request::new(Body))
    }
}

/// For the messages about a durable function's error, its job and its transaction.
mod durable {
    use retry_runtime::durable::{Job, Store};
    use retry_runtime::retry;

    const SHIP: Job<u32> = Job::new("ship");

    #[derive(Debug, thiserror::Error)]
    enum Wrapper {
        #[error("{0}")]
        Theirs(String),
        #[error(transparent)]
        Durable(#[from] retry_runtime::DurableError),
    }

    #[retry(network, on = _, name = "a", durable(store = store, key = 1))]
    async fn with_a_variant(store: &Store) -> Result<(), Wrapper> {
        Ok(())
    }

    #[retry(network, durable(store = store, key = 1, job = SHIP, input = &order))]
    async fn with_its_input(store: &Store, order: u32) -> anyhow::Result<u32> {
        Ok(order)
    }

    async fn in_a_transaction(store: &Store, mut transaction: sqlx::SqliteTransaction<'_>) -> bool {
        SHIP.enqueue(store, 1, &1).in_transaction(&mut transaction).await.is_ok()
    }
}
