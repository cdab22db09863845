//! Other timers, and other processes.

use std::io::{self, ErrorKind};
use std::time::Duration;

use retry_runtime::{Policy, retry};
use retry_tests::{Flaky, millis};

async fn hang_once(flaky: &Flaky) -> io::Result<usize> {
    let Ok(calls) = flaky.count() else { return std::future::pending().await };
    Ok(calls)
}

#[test]
fn another_executors_timer_drives_waits_and_timeouts() {
    #[retry(fixed(1ms), foreground, sleep = smol::Timer::after, attempt_timeout = 5ms, on = ErrorKind::NotFound)]
    async fn ping(flaky: &Flaky) -> io::Result<usize> {
        hang_once(flaky).await
    }

    assert_eq!(smol::block_on(ping(Flaky::failing(1))).unwrap(), 2);
    let (flaky, runner) = (Flaky::failing(1), Policy::fixed(millis(1)).foreground().build().runner());
    let call =
        runner.sleep(smol::Timer::after).attempt_timeout(Duration::from_millis(5)).run(|| hang_once(flaky));
    assert_eq!(smol::block_on(call).unwrap(), 2);
}

#[test]
#[cfg(unix)]
fn forked_children_draw_differently() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_fork")).output().unwrap();
    let draws: std::collections::HashSet<_> = std::str::from_utf8(&output.stdout).unwrap().lines().collect();
    assert_eq!(draws.len(), 5, "{output:?}");
}
