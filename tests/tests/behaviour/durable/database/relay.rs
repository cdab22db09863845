//! A way to Postgres that can go silent.

use std::io;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::database::Database;

pub(super) fn address(database: &Database) -> &str {
    database.url.split(['@', '/']).nth(3).unwrap()
}

/// Passes bytes on to the server. The connection that next sends `mark` is never heard from again.
pub(super) struct Relay {
    pub(super) url: String,
    pub(super) mark: Arc<Mutex<Option<&'static str>>>,
    pub(super) tasks: tokio::task::JoinHandle<()>,
}

impl Relay {
    pub(super) async fn to(database: &Database, passes_the_mark_on: bool) -> Self {
        let (listener, server) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), address(database).to_owned());
        let (url, mark) =
            (database.url.replace(&server, &listener.local_addr().unwrap().to_string()), Arc::default());
        let shared: Arc<Mutex<Option<&str>>> = Arc::clone(&mark);
        let tasks = tokio::spawn(async move {
            let mut connections = tokio::task::JoinSet::<io::Result<()>>::new();
            loop {
                let (mut client, mark) = (listener.accept().await.unwrap().0, Arc::clone(&shared));
                let mut server = TcpStream::connect(&server).await.unwrap();
                connections.spawn(async move {
                    let (mut up, mut down) = ([0; 8192], [0; 8192]);
                    loop {
                        tokio::select! {
                            read = server.read(&mut down) => {
                                let count @ 1.. = read? else { return Ok(()) };
                                client.write_all(&down[..count]).await?;
                            }
                            read = client.read(&mut up) => {
                                let count @ 1.. = read? else { return Ok(()) };
                                let text = String::from_utf8_lossy(&up[..count]);
                                let is_last = mark.lock().unwrap().take_if(|mark| text.contains(*mark)).is_some();
                                if !is_last || passes_the_mark_on {
                                    server.write_all(&up[..count]).await?;
                                }
                                if is_last {
                                    std::future::pending::<()>().await;
                                }
                            }
                        }
                    }
                });
            }
        });
        Self { url, mark, tasks }
    }
}
