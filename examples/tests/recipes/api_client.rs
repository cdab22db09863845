use retry_runtime::http::{HttpError, RequestExt};
use retry_runtime::{Cooldown, Renewal, retry};
use tokio::sync::RwLock;

struct Api {
    http: reqwest::Client,
    base: String,
    token: RwLock<String>,
    renewal: Renewal,
    cooldown: Cooldown,
}

#[retry(exponential(200ms), foreground, jitter, max_attempts = 4, cooldown = &self.cooldown,
        case(on = status(429), fixed(5s), jitter, max_attempts = 3),
        recover(on = status(401), with = self.log_in(), shared = &self.renewal))]
impl Api {
    #[retry(fallback = |_, _| Ok("no news".into()))]
    async fn headlines(&self) -> Result<String, HttpError> {
        let token = self.token.read().await.clone();
        let request = self.http.get(format!("{}/news", self.base)).bearer_auth(token);
        Ok(request.send_checked().await?.text().await?)
    }

    async fn log_in(&self) -> Result<(), HttpError> {
        let reply = self.http.post(format!("{}/token", self.base)).send_checked().await?;
        let token = reply.text().await?;
        *self.token.write().await = token;
        Ok(())
    }
}

#[tokio::test]
async fn it_renews_its_token_and_gets_the_news() {
    retry_runtime::testing::rehearse(async || {
        let news = async |headers: axum::http::HeaderMap| match headers["authorization"] == "Bearer fresh" {
            true => Ok("rain"),
            false => Err(axum::http::StatusCode::UNAUTHORIZED),
        };
        let routes = axum::Router::new().route("/news", axum::routing::get(news)).fallback("fresh");
        let (http, base) = (retry_examples::client()?, retry_examples::serve(routes).await?);
        let api = Api { http, base, token: RwLock::new("stale".into()), renewal: Renewal::new(), cooldown: Cooldown::new() };
        assert_eq!(api.headlines().await?, "rain");
        anyhow::Ok(())
    })
    .await;
}
