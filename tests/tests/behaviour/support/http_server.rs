//! An HTTP/1.1 server that can misbehave in ways that a framework does not allow.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};

#[derive(Clone)]
pub(crate) enum Reply {
    /// A status, and header lines that each end in CRLF.
    Status(u16, String),
    /// Closes the connection without a word.
    Nothing,
    /// Sends part of a body, and then resets the connection or closes it.
    HalfBody {
        reset: bool,
    },
    Never,
    Raw(&'static str),
}

pub(crate) fn status(code: u16) -> Reply {
    Reply::Status(code, String::new())
}

/// Answers each request, which must have no body, by its head. Returns the URL.
pub(crate) async fn serve(answer: impl FnMut(&str) -> Reply + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, answer) = (format!("http://{}/", listener.local_addr().unwrap()), Arc::new(Mutex::new(answer)));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let answer = Arc::clone(&answer);
            tokio::spawn(async move {
                let (mut stream, mut head) = (BufReader::new(stream), String::new());
                while stream.read_line(&mut head).await? > 2 {}
                let reply = answer.lock().unwrap()(&head);
                let text = match reply {
                    Reply::Status(code, headers) => format!(
                        "HTTP/1.1 {code} X\r\n{headers}connection: close\r\ncontent-length: 4\r\n\r\nbody"
                    ),
                    Reply::Nothing => String::new(),
                    Reply::HalfBody { reset } => {
                        if reset {
                            stream.get_ref().set_zero_linger()?;
                        }
                        "HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\nbo".into()
                    }
                    Reply::Never => std::future::pending().await,
                    Reply::Raw(text) => text.into(),
                };
                stream.write_all(text.as_bytes()).await
            });
        }
    });
    url
}

/// A URL that refuses connections for as long as the socket is kept: it is bound, but does not listen.
pub(crate) fn refusing() -> (String, TcpSocket) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    (format!("http://{}/", socket.local_addr().unwrap()), socket)
}

#[allow(deprecated, reason = "ring builds without CMake, and these tests need no post-quantum algorithms")]
pub(crate) fn client() -> reqwest::Client {
    // Only the first test to get here installs it.
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}
