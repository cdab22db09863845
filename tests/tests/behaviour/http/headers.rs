//! What a reply's status, headers and body say.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use retry_runtime::http::{HttpError, ResponseExt};
use retry_runtime::testing::skip_waits;
use retry_runtime::{Transient, retry};
use retry_tests::log::logged;
use retry_tests::{Flaky, millis, secs};
use tokio::io::{AsyncWriteExt, BufReader};

use crate::support::faulty::{listen, provider, read_head};
use crate::support::http_server::{Reply, client, refusing, serve, status};

/// The error for a status and lines of `name: value`.
pub(crate) fn reply(status: u16, lines: &str) -> HttpError {
    let pairs = lines.lines().map(|line| line.split_once(':').unwrap());
    let headers = pairs.map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap()));
    HttpError::new(StatusCode::from_u16(status).unwrap(), &headers.collect())
}

#[test]
fn every_status() {
    let those =
        |test: fn(&HttpError) -> bool| (100..1000).filter(|code| test(&reply(*code, ""))).collect::<Vec<_>>();
    assert_eq!(
        those(HttpError::is_transient),
        [408, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529]
    );
    assert_eq!(those(HttpError::had_no_effect), [429]);
}

#[test]
fn headers_that_change_what_a_status_means() {
    for (status, headers, expected) in [
        (403, "retry-after: 60", (true, true)),
        (403, "x-ratelimit-remaining: 0", (true, true)),
        (403, "x-ratelimit-remaining: 4999", (false, false)),
        (403, "x-rate-limit-remaining: 0", (true, true)),
        (403, "ratelimit: \"default\";r=0;t=3", (true, true)),
        (403, "ratelimit: remaining=0, reset=3", (true, true)),
        (413, "retry-after: 60", (true, false)),
        (409, "stripe-should-retry: true", (true, false)),
        (404, "x-ratelimit-remaining: 0", (false, false)),
        (503, "retry-after: 60", (true, false)),
        (400, "x-should-retry: true", (true, false)),
        (503, "x-should-retry: false", (false, false)),
        (429, "x-should-retry: False", (false, true)),
        (503, "x-should-retry: true\nx-should-retry: false", (false, false)),
        (503, "x-should-retry: perhaps", (true, false)),
    ] {
        let error = reply(status, headers);
        assert_eq!((error.is_transient(), error.had_no_effect()), expected, "{status} {headers}");
    }
}

#[test]
fn the_first_hint_that_can_be_read_counts() {
    let hints = [
        ("retry-after-ms", "1500.5", Duration::from_micros(1_500_500)),
        ("x-ms-retry-after-ms", "200", millis(200)),
        ("x-amz-retry-after", "3000", secs(3)),
        ("retry-after", "4", secs(4)),
        ("ratelimit", "\"default\";r=0;t=5", secs(5)),
        ("x-ratelimit-reset", "6", secs(6)),
    ];
    for unreadable in ["", "-1", "1e3", "NaN", "1.2.3", "soon"] {
        for first in 0..=hints.len() {
            let line = |(index, (name, value, _)): (usize, &(&str, &str, _))| {
                format!("{name}: {}\n", if index < first { unreadable } else { value })
            };
            let lines = hints.iter().enumerate().map(line).collect::<String>() + "x-ratelimit-remaining: 0";
            assert_eq!(reply(429, &lines).retry_after(), hints.get(first).map(|hint| hint.2), "{lines}");
        }
    }
}

#[test]
fn a_time_is_measured_by_the_servers_clock() {
    let hint = |lines: String| reply(429, &lines).retry_after().unwrap();
    let date = |seconds| httpdate::fmt_http_date(UNIX_EPOCH + secs(seconds));
    for now in [1_500_000_000, 4_000_000_000] {
        let sent = format!("date: {}\nx-ratelimit-remaining: 0", date(now));
        assert_eq!(hint(format!("{sent}\nretry-after: {}", date(now + 120))), secs(120));
        assert_eq!(hint(format!("{sent}\nx-ratelimit-reset: {}.5", now + 120)), millis(120_500));
        assert_eq!(hint(format!("{sent}\nx-ratelimit-reset: {}", now - 1)), secs(0));
    }
    let in_an_hour = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 3600;
    let by_ours = hint(format!("date: today\nx-ratelimit-remaining: 0\nx-ratelimit-reset: {in_an_hour}"));
    assert!(secs(3500) < by_ours && by_ours <= secs(3600), "{by_ours:?}");
}

#[test]
fn only_a_quota_that_is_spent_is_a_hint() {
    for (lines, expected) in [
        (r#"ratelimit: "default";r=1;t=30"#, None),
        (r#"ratelimit: "default";r=0"#, None),
        (r#"ratelimit: "day";r=9;t=900, "minute"; t=30; r=0;pk=:cGs=:"#, Some(30)),
        ("ratelimit: \"minute\";r=0;t=30\nratelimit: \"day\";r=0;t=900", Some(900)),
        (r#"ratelimit: "a\";r=0;t=7,";r=5;t=30"#, None),
        (r#"ratelimit: "a,b\\";r=0;t=30"#, Some(30)),
        ("x-ratelimit-reset: 30", None),
        ("x-ratelimit-reset: 30\nx-ratelimit-remaining: 1", None),
    ] {
        assert_eq!(reply(503, lines).retry_after(), expected.map(secs), "{lines}");
    }
}

#[test]
fn no_header_panics_the_parser() {
    let names =
        "retry-after-ms retry-after ratelimit x-ratelimit-reset x-ratelimit-remaining date x-should-retry";
    let names: Vec<_> = names.split(' ').collect();
    let huge = "9".repeat(400);
    let pieces = [
        "0",
        "7",
        ".",
        "-",
        " ",
        "\t",
        "\"",
        "\\",
        ",",
        ";",
        "=",
        ";r=0",
        ";t=",
        "é",
        "e9",
        "18446744073709551615",
        &huge,
        "Fri, 31 Dec 9999 23:59:59 GMT",
        "Thu, 01 Jan 1970 00:00:00 GMT",
        "Sunday, 06-Nov-94 08:49:37 GMT",
        "Sun Nov 99 08:49:37 0000",
    ];
    let (mut rng, mut hints) = (fastrand::Rng::with_seed(5), 0);
    for _ in 0..10_000 {
        let mut headers = HeaderMap::new();
        for _ in 0..rng.usize(1..6) {
            let value: String = (0..rng.usize(1..5)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            headers
                .append(names[rng.usize(..names.len())], HeaderValue::from_bytes(value.as_bytes()).unwrap());
        }
        let error = HttpError::new(StatusCode::FORBIDDEN, &headers);
        hints += usize::from(error.is_transient() && error.retry_after().is_some());
    }
    assert!(hints > 100, "the values reach the arithmetic");
}

#[tokio::test]
async fn headers_and_body_are_kept_and_never_printed() {
    #[retry(local_io)]
    async fn get(url: &str) -> Result<String, HttpError> {
        Ok(client().get(url).send().await?.check_status_with_body().await?.text().await?)
    }

    let failing = "HTTP/1.1 503 X\r\nset-cookie: SECRET\r\nx-own: SECRET\r\ncontent-length: 6\r\n\r\nSECRET";
    let url = serve(|_| Reply::Raw(failing)).await;
    let ((result, _), mut printed) = logged(skip_waits(get(&url))).await;
    let error = result.unwrap_err();
    assert_eq!(
        (error.headers().unwrap()["x-own"].as_bytes(), error.body()),
        (&b"SECRET"[..], Some(&b"SECRET"[..]))
    );
    printed.push(format!("{error} {error:?} {error:#?}"));
    assert!(printed.iter().all(|line| line.contains("503") && !line.contains("SECRET")), "{printed:#?}");

    assert_eq!(client().get(&url).send().await.unwrap().check_status().unwrap_err().body(), None);
    let working = serve(|_| status(200)).await;
    assert_eq!(tokio::spawn(async move { get(&working).await }).await.unwrap().unwrap(), "body");
    let unsent = skip_waits(get(&refusing().0)).await.0.unwrap_err();
    assert_eq!((unsent.headers(), unsent.body()), (None, None));
}

#[tokio::test]
async fn an_error_body_may_be_endless_broken_or_in_memory() {
    let fail =
        async |url| client().get(url).send().await.unwrap().check_status_with_body().await.unwrap_err();
    let endless = listen(|stream| async {
        let mut stream = BufReader::new(stream);
        read_head(&mut stream).await?;
        stream.write_all(b"HTTP/1.1 500 X\r\n\r\n").await?;
        tokio::io::copy(&mut tokio::io::repeat(b'x'), &mut stream).await.map(drop)
    });
    assert_eq!(fail(format!("http://{}", endless.await)).await.body().unwrap(), [b'x'; 65_536]);

    let broken = fail(serve(|_| Reply::Raw("HTTP/1.1 400 X\r\ncontent-length: 9\r\n\r\nbo")).await).await;
    assert_eq!((broken.is_transient(), broken.body()), (false, Some(&b"bo"[..])));

    let in_memory = http::Response::builder().status(429).body("slow down").unwrap();
    assert_eq!(in_memory.check_status_with_body().await.unwrap_err().body(), Some(&b"slow down"[..]));
}

#[test]
fn a_users_own_response_needs_only_check_status() {
    #[derive(Debug)]
    struct Own;

    impl ResponseExt for Own {
        fn check_status(self) -> Result<Self, HttpError> {
            Err(reply(503, ""))
        }
    }

    assert!(Own.check_status().unwrap_err().is_transient());
}

#[tokio::test]
async fn a_payment_is_sent_once_when_its_handler_is_slow_or_redirects() {
    #[retry(network, idempotent = false)]
    async fn pay(client: &reqwest::Client, url: &str) -> Result<StatusCode, HttpError> {
        Ok(client.post(url).send().await?.check_status()?.status())
    }

    provider();
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let (client, (refused, _socket)) =
        (builder.redirect(reqwest::redirect::Policy::none()).build().unwrap(), refusing());
    for answer in [status(408), Reply::Status(303, format!("location: {refused}\r\n"))] {
        let charges = Flaky::down();
        let url = serve(move |_| charges.count().map_or(answer.clone(), |_| status(200))).await;
        let (result, _) = skip_waits(pay(&client, &url)).await;
        assert_eq!(charges.calls(), 1, "{result:?}");
    }
}

#[test]
fn each_form_of_a_spent_quota_is_a_hint() {
    // That is 1,784,111,777 seconds after 1970.
    let date = "date: Wed, 15 Jul 2026 10:36:17 GMT";
    for lines in [
        "ratelimit: limit=10, remaining=0, reset=7",
        "ratelimit: reset=7;unit=s,remaining=0",
        "ratelimit-remaining: 0\nratelimit-reset: 7",
        "x-rate-limit-remaining: 0\nx-rate-limit-reset: 1784111784",
        "x-ratelimit-remaining: 0\nx-ratelimit-reset-after: 7.000",
        "x-ratelimit-remaining: 0\nx-ratelimit-reset: 1784111784000",
        "x-ratelimit-remaining: 0\nx-ratelimit-reset: 1784111784000000",
        "x-ratelimit-remaining: 0\nx-ratelimit-reset: 1784111784000000000",
        "x-ratelimit-remaining: 0\nx-ratelimit-reset: Wed, 15 Jul 2026 10:36:24 GMT",
        "x-ratelimit-remaining-tokens: 0\nx-ratelimit-reset-tokens: 0m7s\nx-ratelimit-reset-requests: 9s",
    ] {
        assert_eq!(reply(429, &format!("{date}\n{lines}")).retry_after(), Some(secs(7)), "{lines}");
        let some_remain = lines.replace("remaining=0", "remaining=1").replace(": 0\n", ": 1\n");
        assert_eq!(reply(429, &some_remain).retry_after(), None, "{some_remain}");
    }
}
