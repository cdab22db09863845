//! Checks every driver against a model of the rules.
//!
//! A seeded [`Case`] runs through the real code, which leaves a log. The model in [`rules`] then plays the same
//! case, and must expect each entry of that log, at its time.
//!
//! `RETRY_TEST_LONG=1` gives each driver 100,000 cases, and `RETRY_TEST_SEED=7` or `7-900` only those.

mod case;
mod drivers;
mod facts;
mod generate;
mod log;
mod replay;
mod rules;
mod server;
mod shared;
mod writes;

use std::collections::BTreeSet;
use std::ops::Range;

use case::Case;
use drivers::Driver;

fn seeds(quick: u64) -> Range<u64> {
    match std::env::var("RETRY_TEST_SEED") {
        Ok(seeds) => {
            let (first, last) = seeds.split_once('-').unwrap_or((&seeds, &seeds));
            let number = |seed: &str| seed.parse::<u64>().expect("a seed is a number");
            number(first)..number(last) + 1
        }
        Err(_) if std::env::var_os("RETRY_TEST_LONG").is_some() => 0..100_000,
        Err(_) => 0..quick,
    }
}

fn check(driver: Driver, quick: u64) {
    for seed in seeds(quick) {
        let case = Case::generate(driver, seed);
        let log = drivers::run(&case);
        if let Err(difference) = replay::compare(&case, &log) {
            let log: Vec<_> = log.iter().map(ToString::to_string).collect();
            panic!("RETRY_TEST_SEED={seed}: {difference}\n\n{}\n\n{case:#?}", log.join("\n"));
        }
    }
}

macro_rules! drivers {
    ($($(#[$attribute:meta])* $name:ident: $driver:ident, $quick:literal;)*) => {$(
        $(#[$attribute])*
        #[test]
        fn $name() {
            check(Driver::$driver, $quick);
        }
    )*};
}

drivers! {
    the_attribute: Attribute, 4000;
    a_block: Block, 2000;
    #[cfg_attr(not(feature = "testing"), ignore = "only that feature gives it a clock that a test can move")]
    the_blocking_attribute: Blocking, 2000;
    a_runner: Runner, 4000;
    a_stream: Stream, 2000;
    the_tower_layer: Tower, 2000;
    the_tower_layer_for_http: TowerHttp, 1000;
    the_reqwest_middleware: Reqwest, 1000;
    #[cfg_attr(not(feature = "testing"), ignore = "only that feature gives it a clock that a test can move")]
    a_durable_call: Durable, 300;
    #[cfg_attr(not(feature = "testing"), ignore = "only that feature gives it a clock that a test can move")]
    a_worker: Worker, 200;
}

/// Otherwise a change to the generator could leave a rule untried, and nobody would know.
#[test]
fn the_cases_reach_every_reason_but_those_of_a_store() {
    // The scenario table has these.
    let mut reached = BTreeSet::from(["already_exhausted", "elsewhere", "store"].map(String::from));
    for entry in (0..2000).flat_map(|seed| drivers::run(&Case::generate(Driver::Runner, seed))) {
        if let log::Event::GaveUp { reason } = entry.event {
            reached.insert(reason);
        }
    }
    let source = include_str!("../../../retry-runtime/src/outcome/info.rs")
        .lines()
        .filter(|line| line.ends_with("\";"));
    let declared = source.filter_map(|line| Some(line.split_once(" => \"")?.1.split('"').next()?.to_owned()));
    assert_eq!(reached, declared.collect());
}
