use retry_runtime::retrying;
use std::fs::File;
use std::io::{Read, Result, copy, sink};

async fn upload(_: &mut impl Read) -> Result<()> {
    Ok(())
}

async fn borrowed(mut data: File) -> Result<()> {
    retrying!(local_io, async || upload(&mut data).await).await
}

async fn passed_on(file: &mut File) -> Result<()> {
    retrying!(local_io, async || upload(file).await).await
}

fn reborrowed(mut guard: std::sync::MutexGuard<'_, File>) -> Result<u64> {
    retrying!(local_io, blocking, || copy(&mut *guard, &mut sink()))
}

fn read_twice(mut handle: &File) -> Result<usize> {
    retrying!(local_io, blocking, || handle.read(&mut [0; 8]).and(handle.read(&mut [0; 8])))
}

fn shadowed(mut input: File, cfg: usize) -> Result<u64> {
    retrying!(local_io, blocking, || {
        assert!(input.metadata()?.len() <= 9);
        let mut input = std::io::BufReader::with_capacity(cfg, &mut input);
        copy(&mut input, &mut sink())
    })
}

fn main() {}
