use retry_runtime::retry;
use std::fs::File;
use std::io::{Read, Result};
use std::pin::Pin;
use std::sync::mpsc::Sender;

struct Job {
    done: Sender<()>,
}

#[retry(local_io)]
async fn whole(sender: Sender<()>) -> Result<()> {
    std::mem::drop(sender);
    Ok(())
}

#[retry(local_io)]
async fn field(job: Job) -> Result<()> {
    drop(job.done);
    Ok(())
}

impl Job {
    #[retry(local_io)]
    async fn own_field(self) -> Result<()> {
        drop(self.done);
        Ok(())
    }
}

#[retry(local_io)]
async fn taken(mut sender: Option<Sender<()>>) -> Result<()> {
    drop(sender.take());
    Ok(())
}

#[retry(local_io)]
async fn paired(sender: Sender<()>) -> Result<()> {
    drop((sender, 1));
    Ok(())
}

#[retry(local_io, blocking, budget = &state.lock().unwrap().0)]
fn locked(state: &std::sync::Mutex<(retry_runtime::Budget, u32)>) -> Result<u32> {
    Ok(state.lock().unwrap().1)
}

#[retry(local_io)]
async fn concrete(file: &mut File) -> Result<usize> {
    file.read(&mut [0; 8])
}

#[retry(local_io, blocking)]
fn optional(input: Option<&mut impl Read>) -> Result<usize> {
    input.map_or(Ok(0), |input| input.read(&mut [0; 8]))
}

#[retry(local_io)]
async fn pinned(input: Pin<&mut tokio::io::Empty>) -> Result<usize> {
    Ok(size_of_val(&input))
}

type Input<'a> = &'a mut dyn Read;

#[retry(local_io, blocking)]
fn aliased(input: Input<'_>) -> Result<usize> {
    input.read(&mut [0; 8])
}

#[retry(local_io, blocking)]
fn shared(mut file: &File, mut bytes: &[u8]) -> Result<usize> {
    Ok(file.read(&mut [0; 8])? + bytes.read(&mut [0; 8])?)
}

// The advice works, and what is no reader needs none.
#[retry(local_io, keep(file), clone(sender))]
async fn advised(file: &mut File, sender: Sender<()>, bytes: &mut [u8]) -> Result<usize> {
    drop(sender);
    file.read(bytes)
}

fn main() {}
