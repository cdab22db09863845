use retry_runtime::retry;

#[retry(network)]
async fn first(list: &mut Vec<u8>) -> std::io::Result<&u8> {
    list.push(1);
    Ok(&list[0])
}

fn main() {}
