use std::io::Result;

use retry_runtime::retry;

#[derive(Clone)]
struct Lexer(usize);

impl Lexer {
    fn into_next(&mut self) {
        self.0 += 1;
    }

    fn finish(self) {}
}

struct Upload<'a> {
    lexer: Lexer,
    log: &'a mut Vec<u8>,
}

struct Writer<'a> {
    log: &'a mut [u8],
}

impl Upload<'_> {
    async fn abort(self) -> Result<()> {
        Ok(())
    }

    #[retry(network)]
    async fn cancel(self) -> Result<()> {
        self.abort().await?;
        Ok(())
    }

    #[retry(network)]
    async fn write(self) -> Result<usize> {
        Ok(Writer { log: self.log }.log.len())
    }

    #[retry(network)]
    async fn unwrap(self) -> Result<Lexer> {
        Ok(self.lexer.into())
    }
}

#[retry(network)]
async fn finish(lexer: Lexer) -> Result<()> {
    lexer.finish();
    Ok(())
}

fn main() {}
