use retry_runtime::retry;
use std::io::Result;
use std::time::Duration;

#[retry(network, max_attempts = unlimited)]
async fn no_cap() -> Result<()> { Ok(()) }

#[retry(fixed(100ms), foreground, max_attempts = unlimited)]
async fn spins() -> Result<()> { Ok(()) }

#[retry(reconnect, max_delay = 500ms)]
async fn spins_at_its_cap() -> Result<()> { Ok(()) }

#[retry(reconnect, blocking)]
fn blocks() -> Result<()> { Ok(()) }

#[retry(network, blocking, case(on = _, fixed(1m), max_attempts = unlimited))]
fn blocks_in_a_case() -> Result<()> { Ok(()) }

#[retry(reconnect, name = "feed", durable(store = (), key = 1))]
async fn is_stored() -> Result<()> { Ok(()) }

#[retry(network, name = "feed", durable(store = (), key = 1), case(on = _, fixed(1m), max_attempts = unlimited))]
async fn stores_a_case() -> Result<()> { Ok(()) }

const SHORT: Duration = Duration::from_millis(10);

#[retry(fixed(SHORT), foreground, max_attempts = unlimited)]
async fn spins_by_a_constant() -> Result<()> { Ok(()) }

#[retry(network, max_attempts = forever)]
async fn another_word() -> Result<()> { Ok(()) }

#[retry(network, max_attempts = u32::MAX)]
async fn a_huge_constant() -> Result<()> { Ok(()) }

fn main() {}
