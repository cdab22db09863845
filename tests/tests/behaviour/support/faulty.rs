//! Servers that fail in one chosen way, in HTTP/1.1 or HTTP/2, and a proxy to put before them.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};

use h2::Reason;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// What a server does once it has read a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    Reset,
    Closed,
    ClosedInHead,
    ClosedInBody,
    ResetInBody,
    MalformedHead,
    MalformedBody,
    OversizedHead,
    Silent,
    ResetStream(Reason),
    ResetStreamInBody(Reason),
    /// A GOAWAY whose last stream is before the request's.
    TurnedAway(Reason),
    /// A GOAWAY whose last stream is the request's, and then the end of the connection.
    Abandoned(Reason),
}

static IDENTITY: LazyLock<rcgen::CertifiedKey<rcgen::KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());

pub(crate) fn provider() -> Arc<CryptoProvider> {
    // The first client installs it.
    crate::support::http_server::client();
    Arc::clone(CryptoProvider::get_default().unwrap())
}

pub(crate) fn certificate() -> CertificateDer<'static> {
    IDENTITY.cert.der().clone()
}

pub(crate) async fn listen<F>(handle: impl Fn(TcpStream) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(handle(stream));
        }
    });
    address
}

pub(crate) async fn serve(fault: Fault, http2: bool, tls: bool) -> SocketAddr {
    listen(move |stream| async move {
        if matches!(fault, Fault::Reset | Fault::ResetInBody) {
            stream.set_zero_linger()?;
        }
        if !tls {
            return fail(stream, fault, http2).await;
        }
        let key = PrivateKeyDer::try_from(IDENTITY.signing_key.serialize_der()).unwrap();
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate()], key)
            .unwrap();
        config.alpn_protocols = vec![if http2 { "h2".into() } else { "http/1.1".into() }];
        fail(TlsAcceptor::from(Arc::new(config)).accept(stream).await?, fault, http2).await
    })
    .await
}

/// A proxy that opens tunnels, or gives every `CONNECT` this `answer`.
pub(crate) async fn proxy(answer: Option<&'static str>) -> SocketAddr {
    listen(move |client| async move {
        let mut client = BufReader::new(client);
        let head = read_head(&mut client).await?;
        if let Some(answer) = answer {
            return client.write_all(answer.as_bytes()).await;
        }
        let target: SocketAddr = head.split(' ').nth(1).unwrap().parse().unwrap();
        let Ok(mut server) = TcpStream::connect(target).await else {
            return client.write_all(b"HTTP/1.1 502 Bad Gateway\r\n\r\n").await;
        };
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
    })
    .await
}

pub(crate) async fn read_head(stream: &mut BufReader<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut head = String::new();
    while stream.read_line(&mut head).await? > 2 {}
    Ok(head)
}

async fn fail(stream: impl AsyncRead + AsyncWrite + Unpin, fault: Fault, http2: bool) -> io::Result<()> {
    use Fault::*;
    let mut stream = BufReader::new(stream);
    read_head(&mut stream).await?;
    let reply = if http2 { http2_reply(fault, read_frames(&mut stream).await?) } else { http1_reply(fault) };
    stream.write_all(&reply).await?;
    stream.flush().await?;
    if !matches!(fault, Reset | Closed | ClosedInHead | ClosedInBody | ResetInBody | Abandoned(_)) {
        // The client hangs up first, so that it sees this fault and no other.
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
    }
    Ok(())
}

fn http1_reply(fault: Fault) -> Vec<u8> {
    use Fault::*;
    match fault {
        Reset | Closed | Silent => String::new(),
        ClosedInHead => "HTTP/1.1 200 OK\r\ncontent-le".into(),
        ClosedInBody | ResetInBody => "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nbo".into(),
        MalformedHead => "HTTP/1.1 2x0 OK\r\n\r\n".into(),
        MalformedBody => "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nno size\r\n".into(),
        OversizedHead => format!("HTTP/1.1 200 OK\r\n{}\r\n", "name: value\r\n".repeat(1000)),
        other => panic!("HTTP/1.1 has no {other:?}"),
    }
    .into_bytes()
}

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// Reads the rest of the preface and one whole request, and gives its stream.
async fn read_frames(stream: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> io::Result<u32> {
    stream.read_exact(&mut [0; "SM\r\n\r\n".len()]).await?;
    stream.write_all(&frame(SETTINGS, 0, 0, &[])).await?;
    stream.flush().await?;
    loop {
        let length_and_kind = stream.read_u32().await?;
        let (length, kind) = (length_and_kind >> 8, length_and_kind as u8);
        let (flags, id) = (stream.read_u8().await?, stream.read_u32().await?);
        stream.read_exact(&mut vec![0; length as usize]).await?;
        if matches!(kind, DATA | HEADERS) && flags & END_STREAM != 0 {
            return Ok(id);
        }
    }
}

fn http2_reply(fault: Fault, id: u32) -> Vec<u8> {
    use Fault::*;
    // From HPACK's static table (RFC 7541, appendix A).
    const STATUS_200: &[u8] = b"\x88";
    const STATUS_2X0: &[u8] = b"\x08\x032x0";
    const LENGTH_1: &[u8] = b"\x0f\x0d\x011";
    const ACCEPT_GZIP: &[u8] = b"\x90";
    let head = |fields: &[&[u8]]| frame(HEADERS, END_HEADERS, id, &fields.concat());
    let code = |reason| u32::from(reason).to_be_bytes();
    let (data, reset) = (frame(DATA, 0, id, &[0; 4]), |reason| frame(RST_STREAM, 0, id, &code(reason)));
    let go_away = |last: u32, reason| frame(GOAWAY, 0, 0, &[last.to_be_bytes(), code(reason)].concat());
    match fault {
        Reset | Closed | Silent => Vec::new(),
        ClosedInHead => head(&[STATUS_200])[..5].to_vec(),
        ClosedInBody | ResetInBody => [&head(&[STATUS_200]), &data[..11]].concat(),
        MalformedHead => head(&[STATUS_2X0]),
        MalformedBody => [head(&[STATUS_200, LENGTH_1]), data].concat(),
        OversizedHead => head(&[STATUS_200, &ACCEPT_GZIP.repeat(1000)]),
        ResetStream(reason) => reset(reason),
        ResetStreamInBody(reason) => [head(&[STATUS_200]), data, reset(reason)].concat(),
        TurnedAway(reason) => go_away(0, reason),
        Abandoned(reason) => go_away(id, reason),
    }
}
