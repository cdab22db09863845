//! Which replies and broken connections are retried.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use retry_runtime::http::{HttpError, RequestExt, ResponseExt};
use retry_runtime::testing::skip_waits;
use retry_runtime::{Transient, retry};
use retry_tests::log::logged;
use retry_tests::{NO_WAITS, millis, secs};
use tokio_rustls::rustls::{ServerConfig, crypto::CryptoProvider, pki_types::PrivateKeyDer};

use crate::support::http_server::{Reply, client, refusing, serve, status};

#[retry(local_io)]
async fn get(url: &str) -> Result<String, HttpError> {
    Ok(client().get(url).send_checked().await?.text().await?)
}

/// A server that gives `first`, and 200 from then on.
async fn once(first: Reply) -> String {
    let mut first = Some(first);
    serve(move |_| first.take().unwrap_or(status(200))).await
}

async fn waits_after(first: Reply) -> Vec<Duration> {
    let (result, report) = skip_waits(get(&once(first).await)).await;
    assert_eq!(result.is_ok(), !report.waits().is_empty(), "{result:?}");
    report.waits().to_vec()
}

fn says(error: &impl Transient) -> (bool, bool) {
    (error.is_transient(), error.had_no_effect())
}

#[tokio::test]
async fn retry_after_is_followed() {
    let after = |code, value: &str| waits_after(Reply::Status(code, format!("Retry-After: {value}\r\n")));
    assert_eq!(after(503, "120").await, [secs(120)]);
    assert_eq!(after(429, "45.5").await, [millis(45_500)]);
    let by_date = after(503, &httpdate::fmt_http_date(SystemTime::now() + secs(3600))).await;
    assert!(secs(3500) < by_date[0] && by_date[0] <= secs(3600), "{by_date:?}");
    for useless in ["", "-1", "0", "soon", "Thu, 01 Jan 1970 00:00:00 GMT"] {
        assert_eq!(after(503, useless).await, [secs(10)], "{useless}");
    }
    assert_eq!(after(503, "99999999999999999999999999").await, NO_WAITS);
}

#[tokio::test]
async fn statuses() {
    let classes: [(&[u16], _); 3] = [
        (&[429], (true, true)),
        (&[408, 500, 502, 503, 504], (true, false)),
        (&[400, 401, 403, 404, 501], (false, false)),
    ];
    for (codes, expected) in classes {
        for &code in codes {
            let url = serve(move |_| status(code)).await;
            let reply = || async { client().get(&url).send().await.unwrap() };
            assert_eq!(says(&client().get(&url).send_checked().await.unwrap_err()), expected, "{code}");
            // A bare reply may be the answer to a redirect.
            assert_eq!(says(&reply().await.check_status().unwrap_err()), (expected.0, false), "{code}");
            assert_eq!(says(&reply().await.error_for_status().unwrap_err()), (expected.0, false), "{code}");
            let of_any_client = http::Response::from(reply().await).check_status().unwrap_err();
            assert_eq!(says(&of_any_client), (expected.0, false), "{code}");
            assert_eq!(waits_after(status(code)).await.len(), usize::from(expected.0), "{code}");
        }
    }
}

#[tokio::test]
async fn a_refused_connection_had_no_effect() {
    let (url, _socket) = refusing();
    let (result, report) = skip_waits(get(&url)).await;
    assert_eq!((says(&result.unwrap_err()), report.waits().len()), ((true, true), 2));
}

#[tokio::test]
async fn a_lost_connection_is_transient_and_may_have_had_an_effect() {
    for reply in [Reply::Nothing, Reply::HalfBody { reset: true }, Reply::HalfBody { reset: false }] {
        assert_eq!(waits_after(reply.clone()).await, [secs(10)]);
        let url = serve(move |_| reply.clone()).await;
        assert_eq!(says(&skip_waits(get(&url)).await.0.unwrap_err()), (true, false));
    }
}

#[tokio::test]
async fn a_reply_that_never_comes_times_out() {
    #[retry(local_io, attempt_timeout = 50ms)]
    async fn impatient(url: &str) -> Result<reqwest::Response, HttpError> {
        Ok(client().get(url).send().await?)
    }

    let url = serve(|_| Reply::Never).await;
    let (result, report) = skip_waits(impatient(&url)).await;
    assert_eq!((&*result.unwrap_err().to_string(), report.waits().len()), ("HTTP request timed out", 2));
    assert!(client().get(&url).timeout(millis(50)).send().await.unwrap_err().is_transient());
}

#[tokio::test]
async fn what_another_attempt_cannot_mend_is_permanent() {
    assert_eq!(waits_after(Reply::Raw("not HTTP\r\n\r\n")).await, NO_WAITS);
    let reply = client().get(once(status(200)).await).send().await.unwrap();
    assert!(!reply.json::<u32>().await.unwrap_err().is_transient());
    assert!(!client().get("no URL").send().await.unwrap_err().is_transient());
    let looping = serve(|_| Reply::Status(302, "location: /\r\n".into())).await;
    assert!(!client().get(looping).send().await.unwrap_err().is_transient());
}

#[tokio::test]
async fn a_bad_certificate_is_permanent() {
    let client = client();
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = PrivateKeyDer::try_from(own.signing_key.serialize_der()).unwrap();
    let provider = Arc::clone(CryptoProvider::get_default().unwrap());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.der().clone()], key);
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move { acceptor.accept(listener.accept().await?.0).await.map(drop) });
    let error = client.get(url).send().await.unwrap_err();
    assert!(format!("{error:?}").contains("InvalidCertificate"), "{error:?}");
    assert_eq!(says(&error), (false, false));
}

#[tokio::test]
async fn a_signed_url_stays_out_of_errors_and_logs() {
    #[retry(local_io)]
    async fn raw(url: &str) -> reqwest::Result<reqwest::Response> {
        client().get(url).send().await?.error_for_status()
    }

    let (refused, _socket) = refusing();
    for base in [serve(|_| status(503)).await, refused] {
        let url = format!("{}file?signature=SECRET#SECRET", base.replace("//", "//user:SECRET@"));
        let ((result, _), mut printed) = logged(skip_waits(get(&url))).await;
        let error = result.unwrap_err();
        printed.extend(logged(skip_waits(raw(&url))).await.1);
        let host = base.trim_end_matches('/');
        assert!(printed.iter().all(|line| line.contains(host) && !line.contains("/file")), "{printed:#?}");
        printed.extend([format!("{error} {error:?}"), format!("{:?}", anyhow::Error::new(error))]);
        assert!(printed.iter().all(|line| !line.contains("SECRET")), "{printed:#?}");
    }
}
