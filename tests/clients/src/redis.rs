//! The manual's snippet for redis.

use redis::{AsyncCommands, AsyncConnectionConfig, Client, RedisError, RedisResult};
use retry_runtime::retry;

fn may_pass(error: &RedisError) -> bool {
    let is_busy = matches!(error.code(), Some("BUSY" | "LOADING"));
    is_busy || error.is_io_error() || error.detail() == Some("max number of clients reached")
}

/// Reads a key.
#[retry(network, when = may_pass)]
pub async fn get(client: &Client, config: &AsyncConnectionConfig, key: &str) -> RedisResult<Option<String>> {
    client.get_multiplexed_async_connection_with_config(config).await?.get(key).await
}
