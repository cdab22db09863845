use retry_runtime::retry;

#[retry(network, clone(nme, out, both), keep(both), context = name)]
async fn a(name: String, out: &mut u8, both: u8) -> std::io::Result<()> {
    let _ = (name, out, both);
    Ok(())
}

fn main() {}
