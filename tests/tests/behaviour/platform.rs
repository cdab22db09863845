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

#[path = "../../../retry-runtime/src/platform/bare/random.rs"]
mod bare_random;
#[path = "../../../retry-runtime/src/platform/bare/word.rs"]
mod word;

#[test]
fn on_bare_metal_each_seed_draws_its_own_jitter() {
    // The state is a static, so each device is a process.
    const SEED: &str = "RETRY_TEST_SEED";
    if let Ok(seed) = std::env::var(SEED) {
        for _ in 0..4 {
            bare_random::mix_in(seed.parse().unwrap());
            println!("drew {:?}", bare_random::draw(millis(1), millis(1000)));
        }
        return;
    }
    let device = |seed: u64| {
        let mut test = std::process::Command::new(std::env::current_exe().unwrap());
        let output = test
            .args(["on_bare_metal_each_seed", "--nocapture"])
            .env(SEED, seed.to_string())
            .output()
            .unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        text.lines().filter_map(|line| Some(line.split_once("drew ")?.1.to_owned())).collect::<Vec<_>>()
    };
    assert_eq!(device(7), device(7));
    assert_eq!((0..4).flat_map(device).collect::<std::collections::HashSet<_>>().len(), 16);
}
