//! Faults between a client and its server.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, copy_bidirectional, sink};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

/// An address that refuses connections. The socket keeps every other test from taking its port.
pub(crate) fn refusing() -> (SocketAddr, TcpSocket) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    (socket.local_addr().unwrap(), socket)
}

pub(crate) async fn listen() -> (SocketAddr, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    (listener.local_addr().unwrap(), listener)
}

/// What a client gets in place of a reply.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    Close,
    Silence,
}

/// A proxy to `server`, whose first connection meets `fault` once the client has sent `word`.
pub(crate) async fn faulty(server: SocketAddr, fault: Fault, word: &'static str) -> SocketAddr {
    let (address, listener) = listen().await;
    tokio::spawn(async move {
        let (first, _) = listener.accept().await.unwrap();
        tokio::spawn(spoil(first, server, fault, word));
        loop {
            let (mut client, _) = listener.accept().await.unwrap();
            tokio::spawn(async move {
                copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await
            });
        }
    });
    address
}

async fn spoil(mut client: TcpStream, server: SocketAddr, fault: Fault, word: &str) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let until_word = async {
        let mut sent = Vec::new();
        loop {
            let start = sent.len();
            if from_client.read_buf(&mut sent).await? == 0 || String::from_utf8_lossy(&sent).contains(word) {
                return io::Result::Ok(());
            }
            to_server.write_all(&sent[start..]).await?;
        }
    };
    tokio::select! {
        sent = until_word => sent?,
        copied = copy(&mut from_server, &mut to_client) => return copied.map(drop),
    }
    if fault == Fault::Silence {
        copy(&mut client, &mut sink()).await?;
    }
    Ok(())
}
