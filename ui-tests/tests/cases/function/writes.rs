use std::io;

use retry_runtime::retry;

struct Client;

impl Client {
    fn post(&self, _key: &str) -> io::Result<()> {
        Ok(())
    }

    fn patch(&self) -> io::Result<()> {
        Ok(())
    }
}

fn new_v4() -> String {
    String::new()
}

#[retry(network)]
async fn by_default(client: &Client) -> io::Result<()> {
    client.post("this API has no idempotency keys")
}

#[retry(network, on = io::ErrorKind::WouldBlock, case(on = transient(io::Error), fixed(60s)))]
async fn in_a_case(client: &Client) -> io::Result<()> {
    client.patch()
}

#[retry(network)]
async fn new_key_each_time(client: &Client) -> io::Result<()> {
    let idempotency_key = new_v4();
    client.post(&idempotency_key)
}

#[retry(network)]
async fn same_key_each_time(client: &Client, idempotency_key: &str) -> io::Result<()> {
    client.post(idempotency_key)
}

#[retry(network, on = io::ErrorKind::WouldBlock)]
async fn names_its_errors(client: &Client) -> io::Result<()> {
    client.post("")
}

fn main() {}
