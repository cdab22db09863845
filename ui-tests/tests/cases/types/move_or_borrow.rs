use retry_runtime::retry;

#[derive(Clone)]
struct Lexer;

impl Lexer {
    fn finish(self) {}
}

#[retry(network)]
async fn first(list: &mut Vec<u8>, lexer: Lexer) -> std::io::Result<&u8> {
    lexer.finish();
    list.push(1);
    Ok(&list[0])
}

fn main() {}
