//! Advice about breakers, cooldowns, conditions and hedges.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use retry_runtime::{Breaker, Budget, Cooldown, retry};
use tokio::sync::watch;

static BREAKER: Breaker = Breaker::new();
static COOLDOWN: Cooldown = Cooldown::new();

// message: a breaker that opens after 0 failures would never be closed; write 1 or more
// advice: write 1 or more
static ONE_FAILURE: Breaker = Breaker::new().after_failures(1);

// message: a breaker remembers at most 32 attempts; write 1 <= failures <= attempts <= 32
// advice: write 1 <= failures <= attempts <= 32
static LEAST: Breaker = Breaker::new().after_failures_in(1, 1);
static MOST: Breaker = Breaker::new().after_failures_in(32, 32);

// message: a breaker stays open for 1ms to 5h; write a time in that range
// advice: write a time in that range
static SHORTEST: Breaker = Breaker::new().open_for(Duration::from_millis(1));
static LONGEST: Breaker = Breaker::new().max_open_for(Duration::from_secs(5 * 3600));

// message: `breaker` takes an expression; write `breaker = &BREAKER`
// advice: write `breaker = &BREAKER`
mended! { network, breaker = &BREAKER }

// message: `breaker` takes no literal; write `breaker = &BREAKER`
// advice: write `breaker = &BREAKER`
mended! { network, breaker = &BREAKER }

// message: `cooldown` takes no literal; write `cooldown = &COOLDOWN`
// advice: write `cooldown = &COOLDOWN`
mended! { network, cooldown = &COOLDOWN }

// message: this would hold the lock for the whole call, waits included; keep an `Arc` behind the lock, and
//   clone that
// advice: keep an `Arc` behind the lock, and clone that
#[retry(local_io, blocking, budget = &state.lock().unwrap().0.clone())]
fn by_method(state: &Mutex<(Arc<Budget>, u32)>) -> io::Result<u32> {
    Ok(state.lock().unwrap().1)
}

#[retry(local_io, blocking, budget = Arc::clone(&state.lock().unwrap().0))]
fn by_path(state: &Mutex<(Arc<Budget>, u32)>) -> io::Result<u32> {
    Ok(state.lock().unwrap().1)
}

// message: `wait_for` takes no literal; write `wait_for = online.wait_for(|is_up| *is_up)`
// advice: write `wait_for = online.wait_for(|is_up| *is_up)`
#[retry(network, wait_for = online.wait_for(|is_up| *is_up))]
async fn owned(mut online: watch::Receiver<bool>) -> io::Result<()> {
    Ok(())
}

// message: `wait_for` takes an expression; write `wait_for = online.wait_for(|is_up| *is_up)`
// advice: write `wait_for = online.wait_for(|is_up| *is_up)`
#[retry(network, wait_for = online.wait_for(|is_up| *is_up))]
async fn borrowed(online: &mut watch::Receiver<bool>) -> io::Result<()> {
    Ok(())
}

// message: write a future that finishes once the condition holds, such as `online.wait_for(|is_up| *is_up)`
// advice: `online.wait_for(|is_up| *is_up)`
fn can_be_spawned(online: watch::Receiver<bool>) -> impl Future + Send + 'static {
    owned(online)
}

// message: `wait_for` cannot be combined with `blocking`: a sleeping thread cannot await a future; remove
//   `wait_for`, or remove `blocking` and make the function `async`
// advice: remove `blocking` and make the function `async`
mended! { network, wait_for = async {} }

#[retry(network, blocking)]
fn without_the_condition() -> io::Result<()> {
    Ok(())
}

// message: `hedge` takes a duration; write `hedge = 50ms`
// advice: write `hedge = 50ms`
mended! { network, hedge = 50ms }

// message: a `hedge` of zero would double every call; write how long a slow attempt takes
// advice: write how long a slow attempt takes
mended! { network, hedge = 50ms }

// message: a hedge counts as an attempt, so this one would never start; write `max_attempts = 2` or more
// advice: write `max_attempts = 2` or more
mended! { network, hedge = 50ms, max_attempts = 2 }

// message: this `hedge` would never start; make it shorter than `attempt_timeout` and `deadline`
// advice: make it shorter than `attempt_timeout` and `deadline`
mended! { network, hedge = 999ms, attempt_timeout = 1s, deadline = 1m }

// message: `hedge` cannot be combined with `blocking`: one thread cannot run two attempts side by side;
//   remove `hedge`, or remove `blocking` and make the function `async`
// advice: remove `blocking` and make the function `async`
mended! { network, hedge = 50ms }

#[retry(network, blocking)]
fn without_the_hedge() -> io::Result<()> {
    Ok(())
}

// message: `hedge` cannot be combined with `idempotent = false`: both attempts may have their effect; remove
//   one of them
// advice: remove one of them
mended! { network, hedge = 50ms }
mended! { network, idempotent = false }

// message: `hedge` cannot be combined with `keep`: two attempts cannot change one value at once; remove one
//   of them
// advice: remove one of them
#[retry(network, hedge = 50ms)]
async fn not_kept(mut buffer: Vec<u8>) -> io::Result<()> {
    buffer.push(1);
    Ok(())
}

#[retry(network, keep(buffer))]
async fn kept(mut buffer: Vec<u8>) -> io::Result<()> {
    buffer.push(1);
    Ok(())
}

// message: `hedge` runs two attempts side by side, which cannot both change this; take a shared reference, or
//   remove `hedge`
// advice: take a shared reference
#[retry(network, hedge = 50ms)]
async fn shares(buffer: &Mutex<Vec<u8>>) -> io::Result<()> {
    buffer.lock().unwrap().push(1);
    Ok(())
}

// advice: remove `hedge`
#[retry(network)]
async fn alone(buffer: &mut Vec<u8>) -> io::Result<()> {
    buffer.push(1);
    Ok(())
}
