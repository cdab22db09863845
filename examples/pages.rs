//! Fetches a list page by page over one connection, with a retry around each page.
//!
//! `cargo run --example pages`

use std::io;
use std::net::SocketAddr;

use retry_examples::show_retries;
use retry_runtime::retrying;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

async fn fetch_all(connection: &mut Connection) -> io::Result<Vec<u8>> {
    let mut items = Vec::new();
    loop {
        let after = items.last().copied().unwrap_or(0);
        let page =
            retrying!(exponential(100ms), foreground, max_attempts = 3, attempt_timeout = 1s, async || {
                connection.page(after).await
            });
        match page.await? {
            page if page.is_empty() => return Ok(items),
            page => items.extend(page),
        }
    }
}

struct Connection {
    address: SocketAddr,
    socket: Option<TcpStream>,
}

impl Connection {
    async fn page(&mut self, after: u8) -> io::Result<Vec<u8>> {
        // The socket is put back only after a whole reply. So no attempt reads what was meant for an earlier one.
        let mut socket = match self.socket.take() {
            Some(socket) => socket,
            None => TcpStream::connect(self.address).await?,
        };
        socket.write_u8(after).await?;
        let mut page = vec![0; socket.read_u8().await?.into()];
        socket.read_exact(&mut page).await?;
        self.socket = Some(socket);
        Ok(page)
    }
}

const ITEMS: u8 = 40;

/// Serves one page of 8 items. The next it breaks off half-way, or if it `is_silent` leaves unanswered.
async fn answer(mut socket: TcpStream, is_silent: bool) -> io::Result<()> {
    let page = |after: u8| {
        let items: Vec<_> = (after + 1..=ITEMS).take(8).collect();
        [vec![items.len() as u8], items].concat()
    };
    let first = page(socket.read_u8().await?);
    socket.write_all(&first).await?;
    let second = page(socket.read_u8().await?);
    if is_silent {
        socket.read_u8().await.map(drop)
    } else {
        socket.write_all(&second[..second.len() / 2]).await
    }
}

async fn start(mut is_silent_once: bool) -> io::Result<Connection> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(answer(socket, std::mem::take(&mut is_silent_once)));
        }
    });
    Ok(Connection { address, socket: None })
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    show_retries();
    // There are five failures in all, but each page has three attempts of its own.
    let items = fetch_all(&mut start(true).await?).await?;
    println!("=> {} items", items.len());
    anyhow::ensure!(items.into_iter().eq(1..=ITEMS), "an item was lost, or came twice");
    Ok(())
}

#[tokio::test]
async fn no_page_comes_twice() {
    retry_runtime::testing::rehearse(async || {
        assert!(fetch_all(&mut start(false).await?).await?.into_iter().eq(1..=ITEMS));
        io::Result::Ok(())
    })
    .await;
}
