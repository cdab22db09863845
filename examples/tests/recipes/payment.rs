use retry_runtime::http::{HttpError, RequestExt};
use retry_runtime::retry;

#[retry(exponential(500ms), foreground, max_attempts = 5, attempt_timeout = 10s, context = cx)]
async fn pay(http: &reqwest::Client, url: &str, cents: u64) -> Result<(), HttpError> {
    let request = http.post(url).body(cents.to_string());
    request.header("Idempotency-Key", cx.idempotency_key().to_string()).send_checked().await?;
    Ok(())
}

#[tokio::test]
async fn it_pays_once() {
    retry_runtime::testing::rehearse(async || {
        let (url, keys) = super::receiver().await?;
        pay(&retry_examples::client()?, &url, 100).await?;
        assert_eq!(keys.lock().unwrap().len(), 1);
        anyhow::Ok(())
    })
    .await;
}
