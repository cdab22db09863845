use retry_runtime::Transient;

#[derive(Transient)]
enum Error {
    #[transient(foward)]
    Misspelt(std::io::Error),
    #[transient(forward)]
    NoField,
    #[transient(forward, no_effect)]
    Twice(std::io::Error),
    OnField(#[transient] std::io::Error),
}

#[derive(Transient)]
#[transient]
enum Whole {}

const _: fn(&Error) -> bool = Transient::is_transient;

fn main() {}
