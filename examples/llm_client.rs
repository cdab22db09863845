//! A client for an LLM API that 50 tasks share, against a server that fails as those services do.
//!
//! `cargo run --example llm_client`

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, RwLock};

use anyhow::ensure;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use retry_examples::{body, client, serve, show_retries};
use retry_runtime::http::{HttpError, RequestExt};
use retry_runtime::{Cooldown, Renewal, retry};

struct Assistant {
    http: reqwest::Client,
    base: String,
    token: RwLock<String>,
    renewal: Renewal,
    cooldown: Cooldown,
}

/// A 429 mostly means "slow down". One that says the quota is gone will say so again.
fn is_out_of_quota(error: &anyhow::Error) -> bool {
    let body = error.downcast_ref().and_then(HttpError::body).unwrap_or_default();
    let body = serde_json::from_slice::<serde_json::Value>(body);
    body.is_ok_and(|body| body["error"]["code"] == "insufficient_quota")
}

// To ask again costs tokens, but changes nothing, so this POST is safe to repeat.
#[retry(
    exponential(100ms), foreground, jitter, max_attempts = 3, idempotent = true, attempt_timeout = 30s, context = cx,
    on = transient, when = |error| !is_out_of_quota(error), cooldown = &self.cooldown,
    case(on = status(429), when = |error| !is_out_of_quota(error), fixed(200ms), jitter, max_attempts = 5),
    recover(on = status(401), with = self.renew_token(), shared = &self.renewal)
)]
impl Assistant {
    /// Shows the answer of `model` as it comes, or that of a smaller one if that stays unavailable.
    #[retry(fallback = async |_, _| self.ask_small_model(prompt, screen).await)]
    async fn ask(&self, model: &str, prompt: &str, screen: &mut Vec<u8>) -> anyhow::Result<()> {
        show(self.request(model, prompt).send_checked().await?, screen, cx).await
    }

    #[retry]
    async fn ask_small_model(&self, prompt: &str, screen: &mut Vec<u8>) -> anyhow::Result<()> {
        show(self.request("small", prompt).send_checked().await?, screen, cx).await
    }

    fn request(&self, model: &str, prompt: &str) -> reqwest::RequestBuilder {
        let request = self.http.post(format!("{}/models/{model}", self.base));
        request.bearer_auth(self.token.read().unwrap()).body(prompt.to_owned())
    }

    async fn renew_token(&self) -> anyhow::Result<()> {
        let token = self.http.post(format!("{}/token", self.base)).send_checked().await?.text().await?;
        *self.token.write().unwrap() = token;
        Ok(())
    }
}

async fn show(
    mut reply: reqwest::Response,
    screen: &mut Vec<u8>,
    cx: &retry_runtime::Context,
) -> anyhow::Result<()> {
    while let Some(chunk) = reply.chunk().await? {
        // What has been shown cannot be taken back, so neither a retry nor the fallback may follow.
        cx.stop_retrying();
        // The timeout is for silence, and not for a long answer.
        cx.progress();
        screen.extend_from_slice(&chunk);
    }
    Ok(())
}

const STORY: &str = "Once upon a time";
static RENEWALS: AtomicU32 = AtomicU32::new(0);
/// The requests with a good token that the model of the moment has had.
static REQUESTS: AtomicU32 = AtomicU32::new(0);

async fn model(Path(model): Path<String>, headers: HeaderMap) -> Response {
    let failure = |status, code| {
        let body = serde_json::json!({ "error": { "code": code } }).to_string();
        (StatusCode::from_u16(status).unwrap(), body).into_response()
    };
    if headers["authorization"] != "Bearer fresh" {
        return failure(401, "token_expired");
    }
    match (&*model, REQUESTS.fetch_add(1, Relaxed)) {
        ("busy", 0) => ([("retry-after", "1")], failure(429, "rate_limit_exceeded")).into_response(),
        ("busy", 1 | 2) => failure(429, "rate_limit_exceeded"),
        ("silent", 0) => body(Vec::new(), true).into_response(),
        ("cut", _) => body(vec!["Once upon".into()], true).into_response(),
        ("down", _) => failure(529, "overloaded_error"),
        ("quota", _) => failure(429, "insufficient_quota"),
        ("small", _) => "A short story".into_response(),
        _ => body(STORY.split_inclusive(' ').map(Into::into).collect(), false).into_response(),
    }
}

async fn start() -> anyhow::Result<Assistant> {
    let token = async || (RENEWALS.fetch_add(1, Relaxed), "fresh").1;
    let base =
        serve(axum::Router::new().route("/models/{model}", post(model)).route("/token", post(token))).await?;
    let (token, renewal, cooldown) = (RwLock::new("stale".into()), Renewal::new(), Cooldown::new());
    Ok(Assistant { http: client()?, base, token, renewal, cooldown })
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let assistant = Arc::new(start().await?);

    println!("50 tasks meet an expired token, and then a rate limit with a hint and two without:");
    let mut tasks = tokio::task::JoinSet::new();
    for assistant in vec![Arc::clone(&assistant); 50] {
        tasks.spawn(async move {
            let mut screen = Vec::new();
            assistant.ask("busy", "Tell me a story", &mut screen).await.map(|()| screen)
        });
    }
    for screen in tasks.join_all().await {
        ensure!(screen? == STORY.as_bytes());
    }
    println!("=> 50 stories, for {REQUESTS:?} requests and {RENEWALS:?} new token\n");
    ensure!((REQUESTS.load(Relaxed), RENEWALS.load(Relaxed)) == (53, 1));

    show_retries();
    for (model, story, expected) in [
        ("silent", "A reply that breaks off before anything is shown", (STORY, true, 2)),
        ("cut", "One that breaks off later", ("Once upon", false, 1)),
        ("down", "A model that stays overloaded", ("A short story", true, 4)),
        ("quota", "A 429 whose body says that the quota is gone", ("", false, 1)),
    ] {
        println!("{story}:");
        REQUESTS.store(0, Relaxed);
        let mut screen = Vec::new();
        let result = assistant.ask(model, "Tell me a story", &mut screen).await;
        let screen = String::from_utf8(screen)?;
        println!("=> {screen:?}, and {:?}\n", result.as_ref().map_err(ToString::to_string));
        ensure!((&*screen, result.is_ok(), REQUESTS.load(Relaxed)) == expected);
    }
    Ok(())
}

#[tokio::test]
async fn no_answer_is_shown_twice() {
    retry_runtime::testing::rehearse(async || {
        let (assistant, mut screen) = (start().await?, Vec::new());
        REQUESTS.store(0, Relaxed);
        assistant.ask("busy", "Tell me a story", &mut screen).await?;
        assistant.ask("down", "And another", &mut screen).await?;
        assert_eq!(String::from_utf8(screen)?, "Once upon a timeA short story");
        anyhow::Ok(())
    })
    .await;
}
