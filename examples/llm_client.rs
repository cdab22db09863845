//! A client for an LLM API with no error type of its own, against a server that fails as those services do.
//!
//! `cargo run --example llm_client`

use std::sync::atomic::{AtomicU32, Ordering};

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use retry_examples::{client, serve, show_retries};
use retry_runtime::http::{HttpError, RequestExt};
use retry_runtime::retry;

/// A 429 mostly means "slow down". One that says the quota is gone will say so again.
fn is_out_of_quota(error: &HttpError) -> bool {
    let body = serde_json::from_slice::<serde_json::Value>(error.body().unwrap_or_default());
    body.is_ok_and(|body| body["error"]["code"] == "insufficient_quota")
}

struct Assistant {
    client: reqwest::Client,
    base: String,
    token: String,
}

impl Assistant {
    /// Asks `model`, and a smaller one if that stays unavailable.
    #[retry(
        exponential(100ms), foreground, jitter, max_attempts = 3, max_delay = 1s, max_retry_after = 1m,
        on = transient | status(409), when = |error| !is_out_of_quota(error),
        case(on = status(429), when = |error| !is_out_of_quota(error), fixed(500ms), jitter, max_attempts = 5),
        recover(on = status(401), with = self.refresh_token()),
        fallback = async |_error, _info| self.ask("small", prompt).await
    )]
    async fn complete(&mut self, model: &str, prompt: &str) -> Result<String, HttpError> {
        self.ask(model, prompt).await
    }

    async fn ask(&self, model: &str, prompt: &str) -> Result<String, HttpError> {
        let request = self.client.post(format!("{}/{model}", self.base)).bearer_auth(&self.token);
        Ok(request.body(prompt.to_owned()).send_checked().await?.text().await?)
    }

    async fn refresh_token(&mut self) -> Result<(), HttpError> {
        let reply = self.client.post(format!("{}/token", self.base)).send_checked().await?;
        self.token = reply.text().await?;
        Ok(())
    }
}

fn failure(status: u16, headers: &[(&'static str, &'static str)], code: &str) -> Response {
    let body = serde_json::json!({ "error": { "code": code } }).to_string();
    let mut reply = (StatusCode::from_u16(status).unwrap(), body).into_response();
    for (name, value) in headers {
        reply.headers_mut().insert(*name, value.parse().unwrap());
    }
    reply
}

async fn busy() -> Response {
    static REQUESTS: AtomicU32 = AtomicU32::new(0);
    match REQUESTS.fetch_add(1, Ordering::Relaxed) {
        0 => failure(529, &[], "overloaded_error"),
        1 => failure(429, &[("retry-after-ms", "1500"), ("retry-after", "2")], "rate_limit_exceeded"),
        2 | 3 => failure(429, &[], "rate_limit_exceeded"),
        4 => failure(409, &[], "lock_timeout"),
        _ => "Once upon a time".into_response(),
    }
}

async fn guarded(headers: HeaderMap) -> Response {
    match headers.get("authorization") {
        Some(token) if token == "Bearer fresh" => "In a land far away".into_response(),
        _ => failure(401, &[], "token_expired"),
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    show_retries();
    let routes = axum::Router::new()
        .route("/busy", post(busy))
        .route("/guarded", post(guarded))
        .route("/token", post("fresh"))
        .route("/down", post(async || failure(529, &[], "overloaded_error")))
        .route("/small", post("A short story"))
        .route("/quota", post(async || failure(429, &[("x-request-id", "req_1")], "insufficient_quota")))
        .route("/broken", post(async || failure(500, &[("x-should-retry", "false")], "server_error")));
    let mut assistant = Assistant { client: client()?, base: serve(routes).await?, token: "stale".into() };

    for (model, story) in [
        ("busy", "Overloaded, limited three times, which has a count of its own, and then in conflict"),
        ("guarded", "A token that has expired"),
        ("down", "A model that stays overloaded"),
        ("quota", "A 429 whose body says that the quota is gone"),
        ("broken", "A 500 that the server says not to retry"),
    ] {
        println!("{story}:");
        match assistant.complete(model, "Tell me a story").await {
            Ok(text) => println!("=> {text}\n"),
            Err(error) => match error.headers().and_then(|headers| headers.get("x-request-id")) {
                Some(id) => println!("=> {error}, request {id:?}\n"),
                None => println!("=> {error}\n"),
            },
        }
    }
    Ok(())
}
