//! Counts instructions with callgrind, by running itself under it. With `--check` it is a gate for CI.

use std::process::Command;

use anyhow::{Context, Result};
use retry_benches::{Api, Measure, Reply, first_try, paused_runtime, subjects, with_retries};

const CALLS: u32 = 2000;
/// The most that a first try may cost above the hand-written loop.
const ALLOWANCE: f64 = 5.0;

/// The part that runs under callgrind.
struct Run {
    subject: String,
    calls: u32,
    failures: u32,
}

impl Measure for Run {
    fn measure<F: Future<Output = Reply>>(
        &mut self,
        name: &'static str,
        call: impl Fn(&'static Api) -> F + Copy,
    ) {
        let api = Box::leak(Box::default());
        match self.failures {
            _ if name != self.subject => {}
            0 => {
                let runtime = paused_runtime();
                let _inside = runtime.enter();
                (0..self.calls).for_each(|_| first_try(api, call));
            }
            failures => paused_runtime().block_on(async {
                for _ in 0..self.calls {
                    with_retries(api, failures, call).await;
                }
            }),
        }
    }
}

fn count(subject: &str, calls: u32, failures: u32) -> Result<f64> {
    let output = Command::new("valgrind")
        .args(["--tool=callgrind", "--callgrind-out-file=/dev/null"])
        .arg(std::env::current_exe()?)
        .args([subject, &calls.to_string(), &failures.to_string()])
        .output()
        .context("cannot start valgrind")?;
    let report = String::from_utf8(output.stderr)?;
    anyhow::ensure!(output.status.success(), "{report}");
    Ok(report
        .lines()
        .find_map(|line| line.split_once("Collected : "))
        .context("callgrind printed no count")?
        .1
        .parse()?)
}

/// What `CALLS` more calls cost, so that starting the process cancels out.
fn per_call(subject: &str, failures: u32) -> Result<f64> {
    Ok((count(subject, 2 * CALLS, failures)? - count(subject, CALLS, failures)?) / f64::from(CALLS))
}

fn check() -> Result<()> {
    let api = Api::default();
    let (ours, by_hand) = (size_of_val(&subjects::attribute(&api)), size_of_val(&subjects::hand_loop(&api)));
    println!("the future: {ours} bytes, and {by_hand} by hand");
    anyhow::ensure!(ours <= by_hand, "the future is larger than the hand-written loop's");
    let (ours, by_hand) = (per_call("attribute", 0)?.round(), per_call("hand_loop", 0)?.round());
    println!("a first try: {ours} instructions, and {by_hand} by hand");
    anyhow::ensure!(ours <= by_hand + ALLOWANCE, "a first try may cost only {ALLOWANCE} instructions more");
    let (block, bytes) = (per_call("block", 0)?.round(), size_of_val(&subjects::block(&api)));
    println!("`retrying!`: {block} instructions and {bytes} bytes");
    let is_no_dearer = block <= ours && bytes <= size_of_val(&subjects::attribute(&api));
    anyhow::ensure!(is_no_dearer, "`retrying!` costs more than the attribute");
    Ok(())
}

fn main() -> Result<()> {
    if std::env::args().nth(1).as_deref() == Some("--check") {
        return check();
    }
    if let [subject, calls, failures] = &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        subjects::each(&mut Run {
            subject: subject.clone(),
            calls: calls.parse()?,
            failures: failures.parse()?,
        });
        return Ok(());
    }
    macro_rules! names {
        ($($name:ident)*) => { [$(stringify!($name)),*] };
    }
    println!("{:16} {:>9} {:>9}", "instructions", "first try", "a retry");
    for subject in retry_benches::subjects!(names) {
        let success = per_call(subject, 0)?;
        let retry = match subject {
            "bare_call" => String::new(),
            _ => format!("{:.0}", (per_call(subject, 4)? - success) / 4.0),
        };
        println!("{subject:16} {success:9.0} {retry:>9}");
    }
    Ok(())
}
