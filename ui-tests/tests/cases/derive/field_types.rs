use retry_runtime::Transient;

#[derive(Transient)]
enum Error {
    #[transient(forward)]
    Text(String),
    #[transient]
    Busy(#[retry_after] u64),
}

fn main() {}
