//! Simulates 10,000 clients against a server that is down for a minute, under each kind of jitter and with
//! each thing that callers can share.
//!
//! `cargo run --release --example storm [picture.svg]`
//!
//! The real engine makes every decision, on tokio's paused clock, with a fixed seed.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use plotters::prelude::*;
use retry_runtime::{Breaker, Budget, Cooldown, Jitter, Policy, Refused, Transient};
use tokio::time::{Instant, sleep};

const CLIENTS: u32 = 10_000;
/// The clients' first calls are spread over this many seconds.
const ARRIVALS: u64 = 5;
/// The server refuses everything before this second, and from then on serves `CAPACITY` calls a second.
const OUTAGE: usize = 60;
const CAPACITY: u32 = 250;
/// A client whose call gives up makes a new one after this many seconds, as a user or a schedule would.
const COMES_BACK: Range<u64> = 60..180;
const BUDGET: u32 = 1000;
const SHOWN_SECONDS: usize = 340;

/// What the clients share.
enum Shared {
    Nothing,
    Budget(Budget),
    Breaker(Breaker),
    /// It needs hints, so in this run the server gives them.
    Cooldown(Cooldown),
}

#[derive(Transient)]
#[transient]
struct Unavailable(#[retry_after] Option<Duration>);

impl From<Refused> for Unavailable {
    fn from(refused: Refused) -> Self {
        Self(refused.retry_after())
    }
}

#[derive(Default)]
struct Outcome {
    /// The calls in each second.
    load: Vec<u32>,
    given_up: u32,
}

impl Outcome {
    fn call(&mut self, second: usize, gives_hints: bool) -> Result<(), Unavailable> {
        self.load.resize(self.load.len().max(second + 1), 0);
        self.load[second] += 1;
        if second < OUTAGE || self.load[second] > CAPACITY {
            let hint = Duration::from_secs(OUTAGE.saturating_sub(second).max(1) as u64);
            return Err(Unavailable(gives_hints.then_some(hint)));
        }
        Ok(())
    }

    fn during_outage(&self) -> u32 {
        self.load.iter().take(OUTAGE).sum()
    }

    fn peak_after_outage(&self) -> u32 {
        self.after_outage().iter().copied().max().unwrap_or(0)
    }

    /// Whether every call succeeded, with little asked of the sick server and not too much of the recovered one.
    fn is_gentle(&self) -> bool {
        self.given_up == 0 && self.during_outage() < CLIENTS / 10 && self.peak_after_outage() <= CAPACITY
    }

    fn after_outage(&self) -> &[u32] {
        self.load.get(OUTAGE..).unwrap_or_default()
    }
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn simulate(jitter: Option<Jitter>, shared: Shared) -> Outcome {
    retry_runtime::testing::seed_jitter(1);
    let policy =
        Policy::exponential(Duration::from_secs(20)).max_attempts(12).max_delay(Duration::from_secs(120));
    let policy = jitter.map_or(policy, |jitter| policy.jitter(jitter)).build();
    let (start, mut seeds, clients) =
        (Instant::now(), fastrand::Rng::with_seed(2), tokio::task::LocalSet::new());
    let shared = Rc::new((RefCell::new(Outcome::default()), shared));
    for _ in 0..CLIENTS {
        let (shared, mut rng) = (Rc::clone(&shared), seeds.fork());
        clients.spawn_local(async move {
            let (outcome, shared) = &*shared;
            let runner = || match shared {
                Shared::Nothing => policy.runner(),
                Shared::Budget(budget) => policy.runner().budget(budget),
                Shared::Breaker(breaker) => policy.runner().breaker(breaker),
                Shared::Cooldown(cooldown) => policy.runner().cooldown(cooldown),
            };
            let gives_hints = matches!(shared, Shared::Cooldown(_));
            let call =
                || async { outcome.borrow_mut().call(start.elapsed().as_secs() as usize, gives_hints) };
            sleep(Duration::from_millis(rng.u64(..ARRIVALS * 1000))).await;
            while runner().run(call).await.is_err() {
                outcome.borrow_mut().given_up += 1;
                sleep(Duration::from_secs(rng.u64(COMES_BACK))).await;
            }
        });
    }
    clients.await;
    shared.0.take()
}

fn draw(path: &str, runs: &[(&str, Outcome)]) -> anyhow::Result<()> {
    let picture = SVGBackend::new(path, (1200, 720)).into_drawing_area();
    picture.fill(&WHITE)?;
    let title = format!("Calls per second. Grey: the outage. Red: the server's capacity of {CAPACITY}.");
    let panels = picture.titled(&title, ("sans-serif", 20))?.split_evenly((runs.len().div_ceil(3), 3));
    for ((name, outcome), panel) in runs.iter().zip(&panels) {
        let mut chart = ChartBuilder::on(panel);
        chart.caption(name, ("sans-serif", 18)).margin(10).x_label_area_size(34).y_label_area_size(44);
        let mut chart = chart.build_cartesian_2d(0..SHOWN_SECONDS, 0..2200_u32)?;
        chart
            .configure_mesh()
            .disable_mesh()
            .x_labels(7)
            .y_labels(5)
            .label_style(("sans-serif", 14))
            .x_desc("seconds")
            .draw()?;
        chart.draw_series([Rectangle::new([(0, 0), (OUTAGE, 2200)], BLACK.mix(0.1).filled())])?;
        chart.draw_series(LineSeries::new([(OUTAGE, CAPACITY), (SHOWN_SECONDS, CAPACITY)], RED))?;
        let load = (0..SHOWN_SECONDS).map(|second| (second, outcome.load.get(second).copied().unwrap_or(0)));
        chart.draw_series(LineSeries::new(load, BLUE))?;
    }
    Ok(picture.present()?)
}

fn main() -> anyhow::Result<()> {
    let budgeted = simulate(Some(Jitter::Full), Shared::Budget(Budget::new(BUDGET)));
    anyhow::ensure!(budgeted.during_outage() <= CLIENTS + CLIENTS / 10 + BUDGET, "the budget did not hold");
    let patient = Breaker::new().open_for(Duration::from_secs(30));
    let broken = simulate(Some(Jitter::Full), Shared::Breaker(patient));
    let cooled = simulate(Some(Jitter::Full), Shared::Cooldown(Cooldown::new()));
    anyhow::ensure!(broken.is_gentle() && cooled.is_gentle(), "the breaker or the cooldown did not hold");
    let runs = [
        ("no jitter", simulate(None, Shared::Nothing)),
        ("jitter = 25%", simulate(Some(Jitter::default()), Shared::Nothing)),
        ("jitter = equal", simulate(Some(Jitter::Equal), Shared::Nothing)),
        ("jitter = full", simulate(Some(Jitter::Full), Shared::Nothing)),
        ("jitter = decorrelated", simulate(Some(Jitter::Decorrelated), Shared::Nothing)),
        ("jitter = full, budget", budgeted),
        ("jitter = full, breaker", simulate(Some(Jitter::Full), Shared::Breaker(Breaker::new()))),
        ("jitter = full, breaker for 30s", broken),
        ("jitter = full, cooldown", cooled),
    ];
    println!(
        "{:30} {:>15} {:>15} {:>11} {:>7} {:>15}",
        "", "peak/s after it", "calls in outage", "total calls", "gave up", "time to recover"
    );
    for (name, outcome) in &runs {
        let (after, total) = (outcome.after_outage(), outcome.load.iter().sum::<u32>());
        let (peak, during) = (outcome.peak_after_outage(), outcome.during_outage());
        println!(
            "{name:30} {peak:>15} {during:>15} {total:>11} {:>7} {:>14}s",
            outcome.given_up,
            after.len()
        );
    }
    let path = std::env::args().nth(1).unwrap_or_else(|| "storm.svg".into());
    draw(&path, &runs)?;
    println!("Drew {path}");
    Ok(())
}
