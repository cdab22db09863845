//! A scenario's server, behind each middleware.

use http::{Extensions, Request, Response, StatusCode};
use reqwest::ResponseBuilderExt;
use reqwest_middleware::{ClientBuilder, Error, Middleware, Next};
use retry_runtime::reqwest_middleware::RetryMiddleware;
use tower::util::BoxCloneService;
use tower::{Layer, Service, ServiceExt, service_fn};

use super::world::{Fault, Server};

const URL: &str = "http://127.0.0.1/";

pub(super) async fn through_tower<L>(layer: L, server: &'static Server) -> Result<bool, Fault>
where
    L: Layer<BoxCloneService<(), bool, Fault>, Service: Service<(), Response = bool, Error = Fault>>,
{
    layer.layer(service_fn(|()| std::future::ready(server.answer())).boxed_clone()).oneshot(()).await
}

pub(super) async fn through_http<L>(layer: L, server: &'static Server) -> Result<bool, Fault>
where
    L: Layer<BoxCloneService<Request<()>, Response<String>, Fault>>,
    L::Service: Service<Request<()>, Response = Response<String>, Error = Fault>,
{
    let service = service_fn(move |_| async move { Ok(reply(server)) }).boxed_clone();
    read(layer.layer(service).oneshot(Request::new(())).await?.status())
}

pub(super) async fn through_reqwest(
    retries: RetryMiddleware,
    server: &'static Server,
) -> Result<bool, Fault> {
    let client =
        ClientBuilder::new(crate::drivers::middleware::client()).with(retries).with(Answers(server)).build();
    read(client.get(URL).send().await.unwrap().status())
}

/// Answers in place of the network.
struct Answers(&'static Server);

#[async_trait::async_trait]
impl Middleware for Answers {
    async fn handle(
        &self,
        _: reqwest::Request,
        _: &mut Extensions,
        _: Next<'_>,
    ) -> Result<reqwest::Response, Error> {
        Ok(reply(self.0).into())
    }
}

fn reply(server: &Server) -> Response<String> {
    let reply = Response::builder().url(URL.parse().unwrap());
    let reply = match server.answer() {
        Ok(_) => reply,
        Err(Fault::Busy) => reply.status(503),
        Err(Fault::Hint(hint)) => reply.status(502).header("retry-after", hint.as_secs()),
        Err(fault) => panic!("no server answers {fault:?}"),
    };
    reply.body(String::new()).unwrap()
}

fn read(status: StatusCode) -> Result<bool, Fault> {
    match status.as_u16() {
        200 => Ok(true),
        503 => Err(Fault::Busy),
        502 => Err(Fault::Hint(Default::default())),
        _ => panic!("no server answers {status}"),
    }
}
