//! Prints the jitter of children that are forked before this process has drawn any, and after.

use std::io;

use retry_runtime::retry;
use retry_runtime::testing::skip_waits;

#[retry(network, jitter = full, blocking)]
fn fail() -> io::Result<()> {
    Err(io::ErrorKind::TimedOut.into())
}

fn draw() {
    println!("{:?}", smol::future::block_on(skip_waits(async { fail() })).1);
}

fn draw_in_child() {
    // SAFETY: this process has one thread, and `wait` takes a null pointer.
    #[cfg(unix)]
    unsafe {
        if libc::fork() == 0 {
            draw();
            std::process::exit(0);
        }
        libc::wait(std::ptr::null_mut());
    }
}

fn main() {
    // This makes the standard library fix its random keys.
    let _config = std::collections::HashMap::from([(1, 2)]);
    [draw_in_child, draw_in_child, draw, draw_in_child, draw_in_child].iter().for_each(|step| step());
}
