//! A stranger's first program.

use std::io;

#[retry_runtime::retry(exponential(1ms), foreground, on = io::ErrorKind::TimedOut)]
async fn third_time_lucky(calls: &mut u32) -> io::Result<u32> {
    *calls += 1;
    if *calls < 3 { Err(io::ErrorKind::TimedOut.into()) } else { Ok(*calls) }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    assert_eq!(third_time_lucky(&mut 0).await.ok(), Some(3));
    println!("retried from outside");
}
