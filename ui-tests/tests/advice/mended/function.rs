//! Advice about the item that the attribute is on.

use std::io;
use std::pin::Pin;

use retry_runtime::{WorkResult, retry};

struct Client;

impl Client {
    fn post(&self, _key: &str) -> io::Result<()> {
        Ok(())
    }

    fn patch(&self) -> io::Result<()> {
        Ok(())
    }
}

// message: `#[retry]` goes on a function; move it to an `async fn`
// advice: move it to an `async fn`
mended! { network }

// message: `#[retry]` goes on a function; put it on each function inside
// advice: put it on each function inside
impl Client {
    #[retry(network)]
    async fn inside(&self) -> io::Result<()> {
        Ok(())
    }
}

// message: these are defaults, but no method takes them; put `#[retry]` on each method that should be retried
// advice: put `#[retry]` on each method that should be retried
#[retry(network)]
impl Client {
    #[retry]
    async fn takes_defaults(&self) -> io::Result<()> {
        Ok(())
    }
}

// message: `#[retry]` needs a body to repeat; put it on each implementation of this method
// advice: put it on each implementation of this method
impl Store for Client {
    #[retry(network)]
    async fn get(&self) -> io::Result<()> {
        Ok(())
    }
}

trait Store {
    async fn get(&self) -> io::Result<()>;
}

// message: `#[retry]` needs an `async fn`; add `async`, or write `blocking` in the attribute to sleep the
//   thread between attempts
// advice: add `async`
mended! { network }
// advice: write `blocking` in the attribute
#[retry(network, blocking)]
fn read() -> io::Result<()> {
    Ok(())
}

// message: `blocking` would put the executor's thread to sleep in an async function; remove it
// advice: remove it
mended! { network }

// message: a `const fn` cannot wait between attempts; remove `const`
// advice: remove `const`
#[retry(network, blocking)]
fn not_constant() -> io::Result<()> {
    Ok(())
}

// message: a second `#[retry]` would multiply the attempts; keep one, and join the errors in its `on` with
//   `|`
// advice: keep one, and join the errors in its `on` with `|`
mended! { network, on = io::ErrorKind::TimedOut | io::ErrorKind::Other }

// message: `#[retry]` cannot see the work that this function's future does; end the function with one `async
//   move { … }` block that holds it
// advice: end the function with one `async move { … }` block that holds it
#[retry(network)]
#[allow(clippy::manual_async_fn)]
fn delegates() -> impl Future<Output = io::Result<()>> {
    async move { opens().await.map(drop) }
}

// message: a future that is returned early would not be retried; move this `return` into the last `async`
//   block
// advice: move this `return` into the last `async` block
#[retry(network)]
fn early(skip: bool) -> Pin<Box<dyn Future<Output = io::Result<()>>>> {
    Box::pin(async move {
        if skip {
            return Ok(());
        }
        read()
    })
}

// message: `#[retry]` cannot repeat a stream; put it on the `async fn` that opens the stream or fetches one
//   item
// advice: the `async fn` that opens the stream
#[retry(network)]
async fn opens() -> io::Result<impl Stream> {
    Ok(())
}

trait Stream {}

impl Stream for () {}

// advice: fetches one item
#[retry(network)]
async fn next() -> io::Result<Option<u8>> {
    Ok(None)
}

// message: `#[retry]` needs a function that returns `Result` or `WorkResult`, to tell when an attempt failed;
//   return `Result<(), E>`
// advice: return `Result<(), E>`
mended! { network }
// advice: `WorkResult`
#[retry(network)]
async fn works() -> WorkResult {
    WorkResult::Success
}

// message: return `Result<T, E>`; to repeat until a value is ready, add `until = |value| …`
// advice: return `Result<T, E>`
#[retry(network)]
async fn number() -> Result<u32, io::Error> {
    Ok(1)
}

// advice: add `until = |value| …`
#[retry(network, on = io::Error, on_retry = |_, _| {}, until = |value| value.is_some())]
async fn optional() -> Result<Option<u32>, io::Error> {
    Ok(None)
}

// message: a retry would send this POST again, and the server may have acted before a timeout or a 5xx; add
//   `idempotent = false` to retry only what had no effect, or `idempotent = true` if a repeat does no harm,
//   or, with the `uuid` feature, add `context = cx` and send `cx.idempotency_key().to_string()` in an
//   `Idempotency-Key` header
// advice: add `idempotent = false`
#[retry(network, idempotent = false)]
async fn unsafe_to_repeat(client: &Client) -> io::Result<()> {
    client.post("")
}

// advice: `idempotent = true`
#[retry(network, idempotent = true)]
async fn safe_to_repeat(client: &Client) -> io::Result<()> {
    client.post("")
}

// message: a retry would send this PATCH again, and the server may have acted before a timeout or a 5xx; add
//   `idempotent = false` to retry only what had no effect, or `idempotent = true` if a repeat does no harm,
//   or, with the `uuid` feature, add `context = cx` and send `cx.idempotency_key().to_string()` in an
//   `Idempotency-Key` header
// advice: add `idempotent = false`
#[retry(network, on = io::ErrorKind::WouldBlock, case(on = transient(io::Error), fixed(60s)), idempotent = false)]
async fn unsafe_in_a_case(client: &Client) -> io::Result<()> {
    client.patch()
}

// advice: `idempotent = true`
#[retry(network, on = io::ErrorKind::WouldBlock, case(on = transient(io::Error), fixed(60s)), idempotent = true)]
async fn safe_in_a_case(client: &Client) -> io::Result<()> {
    client.patch()
}

// message: a retry would send this POST again, and a key that is made in the body is new in each attempt; add
//   `idempotent = false` to retry only what had no effect, or `idempotent = true` if a repeat does no harm,
//   or, with the `uuid` feature, add `context = cx` and send `cx.idempotency_key().to_string()` in an
//   `Idempotency-Key` header
// advice: add `idempotent = false`
#[retry(network, idempotent = false)]
async fn unsafe_with_a_new_key(client: &Client) -> io::Result<()> {
    let idempotency_key = new_v4();
    client.post(&idempotency_key)
}

// advice: `idempotent = true`
#[retry(network, idempotent = true)]
async fn safe_with_a_new_key(client: &Client) -> io::Result<()> {
    let idempotency_key = new_v4();
    client.post(&idempotency_key)
}

fn new_v4() -> String {
    String::new()
}
