use retry_runtime::retry;

#[retry(network, hedge = 50ms)]
async fn a(buffer: &mut Vec<u8>) -> std::io::Result<()> {
    buffer.push(1);
    Ok(())
}

#[retry(network, hedge = 50ms, keep(buffer))]
async fn b(mut buffer: Vec<u8>) -> std::io::Result<()> {
    buffer.push(1);
    Ok(())
}

struct Client(u8);

impl Client {
    #[retry(network, hedge = 50ms)]
    async fn c(&mut self) -> std::io::Result<()> {
        self.0 += 1;
        Ok(())
    }
}

fn main() {}
