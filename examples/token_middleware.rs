//! A reqwest client that renews its token and sends a POST again after a 401, but not after a 503.
//!
//! `cargo run --example token_middleware`

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, RwLock};
use std::time::Duration;

use axum::http::{Extensions, HeaderMap, StatusCode};
use axum::routing::post;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Request, Response};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware, Next};
use retry_examples::{client, serve, show_retries};
use retry_runtime::http::RequestExt;
use retry_runtime::reqwest_middleware::RetryMiddleware;
use retry_runtime::{Policy, Renewal};

#[derive(Clone)]
struct Token(Arc<RwLock<HeaderValue>>);

impl Token {
    async fn renew(self, request: reqwest::RequestBuilder) -> anyhow::Result<()> {
        let token = request.send_checked().await?.text().await?;
        *self.0.write().unwrap() = format!("Bearer {token}").parse()?;
        Ok(())
    }
}

#[async_trait::async_trait]
impl Middleware for Token {
    async fn handle(
        &self,
        mut request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        request.headers_mut().insert(AUTHORIZATION, self.0.read().unwrap().clone());
        next.run(request, extensions).await
    }
}

fn api_client(http: reqwest::Client, token: Token, token_url: String) -> ClientWithMiddleware {
    let (plain, renewed) = (http.clone(), token.clone());
    let retries = RetryMiddleware::new(Policy::exponential(Duration::from_millis(100)).foreground().build())
        .recover(|failed| failed.has_status(401), move || renewed.clone().renew(plain.post(&token_url)))
        .no_effect()
        .shared(&Renewal::new());
    // The token comes after the retries, so each attempt gets the latest.
    ClientBuilder::new(http).with(retries).with(token).build()
}

static TOKENS: AtomicU32 = AtomicU32::new(0);
static ORDERS: AtomicU32 = AtomicU32::new(0);

/// Places an order, if the token is good. The reply to one for soup is then lost at a gateway.
async fn order(headers: HeaderMap, dish: String) -> StatusCode {
    if headers[AUTHORIZATION] != "Bearer fresh" {
        return StatusCode::UNAUTHORIZED;
    }
    ORDERS.fetch_add(1, Relaxed);
    if dish == "soup" { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::CREATED }
}

async fn start() -> anyhow::Result<(ClientWithMiddleware, String)> {
    let token = async || (TOKENS.fetch_add(1, Relaxed), "fresh").1;
    let orders = post(order).get(async || ORDERS.load(Relaxed).to_string());
    let base = serve(axum::Router::new().route("/orders", orders).route("/token", post(token))).await?;
    let stale = Token(Arc::new(RwLock::new(HeaderValue::from_static("Bearer stale"))));
    Ok((api_client(client()?, stale, format!("{base}/token")), base))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    show_retries();
    let (api, base) = start().await?;
    let order = |dish| api.post(format!("{base}/orders")).body(dish).send();

    println!("Three orders with an expired token:");
    let replies = futures_util::future::try_join_all(["tea", "bread", "jam"].map(order)).await?;
    println!("=> {ORDERS:?} orders, and {TOKENS:?} new token\n");
    anyhow::ensure!(replies.iter().all(|reply| reply.status() == 201));
    anyhow::ensure!((ORDERS.load(Relaxed), TOKENS.load(Relaxed)) == (3, 1));

    println!("One that is answered with 503:");
    let status = order("soup").await?.status();
    println!("=> {status}, and {ORDERS:?} orders");
    anyhow::ensure!((status.as_u16(), ORDERS.load(Relaxed)) == (503, 4));
    Ok(())
}

#[tokio::test]
async fn no_order_is_placed_twice() {
    retry_runtime::testing::rehearse(async || {
        ORDERS.store(0, Relaxed);
        let (api, base) = start().await?;
        api.post(format!("{base}/orders")).body("tea").send().await?;
        assert_eq!(api.get(format!("{base}/orders")).send().await?.text().await?, "1");
        anyhow::Ok(())
    })
    .await;
}
