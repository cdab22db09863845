//! Counts the instructions of a first try and of a retry. It fails where a first try costs more than it may.

use anyhow::{Result, ensure};
use retry_benches::{Api, Measure, Reply, callgrind, first_try, options, paused_runtime, subjects};

/// The most that a plain first try may cost above the hand-written loop.
const ALLOWANCE: f64 = 6.0;
/// The most that an option may cost, as a multiple of its twin.
const MOST_RATIO: f64 = 1.1;
/// The options that are not that cheap, and the most instructions that each may cost above its twin.
const DEARER: [(&str, f64); 15] = [
    ("unlimited", 9.0),
    ("when", 9.0),
    ("map_err", 9.0),
    ("until", 11.0),
    ("fallback", 11.0),
    ("case", 12.0),
    ("on_retry", 15.0),
    ("recover", 21.0),
    ("blocking", 24.0),
    ("policy", 28.0),
    ("breaker", 28.0),
    ("idempotent", 31.0),
    ("wait_for", 34.0),
    ("shared_recover", 40.0),
    ("context", 42.0),
];
/// The options that do less than their twins, and the most that each may cost as a multiple.
const CHEAPER: [(&str, f64); 4] =
    [("control", 0.3), ("attempt_timeout", 0.7), ("inner_retries", 0.75), ("hedge", 0.95)];
/// The failures in a call whose retries are counted.
const FAILURES: u32 = 4;

/// The part that runs under callgrind. It has two things counted for each subject.
struct Run;

impl Measure for Run {
    fn measure<F: Future<Output = Reply>>(
        &mut self,
        name: &'static str,
        call: impl Fn(&'static Api) -> F + Copy,
    ) {
        let (api, runtime): (&Api, _) = (Box::leak(Box::default()), paused_runtime());
        let _inside = runtime.enter();
        callgrind::count(|| first_try(api, call));
        callgrind::count(|| {
            if retry_benches::waits_on_tokio(name) {
                runtime.block_on(retry_benches::with_retries(api, FAILURES, call));
            }
        });
    }
}

struct Cost {
    name: &'static str,
    first_try: f64,
    retry: String,
    bytes: usize,
}

/// Gives each subject its counts.
struct Costs(Vec<Cost>, std::vec::IntoIter<f64>);

impl Measure for Costs {
    fn measure<F>(&mut self, name: &'static str, _: impl Fn(&'static Api) -> F) {
        let [first_try, retried] = [(); 2].map(|()| self.1.next().expect("callgrind gives every count"));
        let retry = match retry_benches::waits_on_tokio(name) {
            true => format!("{:.0}", (retried - first_try) / f64::from(FAILURES)),
            false => String::new(),
        };
        self.0.push(Cost { name, first_try, retry, bytes: size_of::<F>() });
    }
}

fn main() -> Result<()> {
    if callgrind::is_running() {
        subjects::each(&mut Run);
        options::each(&mut Run);
        return Ok(());
    }
    let mut costs = Costs(Vec::new(), callgrind::run_self()?.into_iter());
    subjects::each(&mut costs);
    let plain = std::mem::take(&mut costs.0);
    options::each(&mut costs);
    print(&plain, &costs.0);
    check(&plain, &costs.0)
}

fn print(plain: &[Cost], options: &[Cost]) {
    let cells = |cost: &Cost| format!("{:>9} {:>9} {:>9}", cost.first_try, cost.retry, cost.bytes);
    let head = format!("{:>9} {:>9} {:>9}", "first try", "a retry", "bytes");
    println!("{:16} {head}", "");
    plain.iter().for_each(|cost| println!("{:16} {}", cost.name, cells(cost)));
    println!("\n{:16} {head} | {head} by hand", "");
    for pair in options.chunks(2) {
        let ratio = pair[0].first_try / pair[1].first_try;
        println!("{:16} {} | {} {ratio:7.2}", pair[0].name, cells(&pair[0]), cells(&pair[1]));
    }
}

fn check(plain: &[Cost], options: &[Cost]) -> Result<()> {
    let named = |name| plain.iter().chain(options).find(|cost| cost.name == name).expect("it is a subject");
    let (attribute, by_hand, block) = (named("attribute"), named("hand_loop"), named("retrying"));
    ensure!(attribute.bytes <= by_hand.bytes, "the future is larger than the hand-written loop's");
    ensure!(
        attribute.first_try <= by_hand.first_try + ALLOWANCE,
        "a first try may cost only {ALLOWANCE} instructions more than by hand"
    );
    ensure!(
        block.first_try <= attribute.first_try && block.bytes <= attribute.bytes,
        "`retrying!` costs more than the attribute"
    );
    for pair in options.chunks(2) {
        let (Cost { name, first_try, .. }, most) = (&pair[0], most_for(&pair[1]));
        ensure!(*first_try <= most, "`{name}` costs {first_try} instructions, and may cost {most:.0}");
    }
    Ok(())
}

/// The most instructions for a first try with the option that has this twin.
fn most_for(twin: &Cost) -> f64 {
    let find =
        |table: &[(&str, f64)]| table.iter().find(|(name, _)| *name == twin.name).map(|(_, limit)| *limit);
    match find(&DEARER) {
        Some(more) => twin.first_try + more,
        None => (twin.first_try * find(&CHEAPER).unwrap_or(MOST_RATIO)).floor(),
    }
}
