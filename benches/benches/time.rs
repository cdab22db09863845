//! Wall-clock time, by divan.

use retry_benches::{Api, first_try, paused_runtime, subjects, with_retries};

fn main() {
    divan::main();
}

macro_rules! benchmarks {
    ($($name:ident)*) => {
        #[divan::bench_group(sample_size = 10_000, sample_count = 300)]
        mod success {
            $(#[divan::bench]
            fn $name(bencher: divan::Bencher<'_, '_>) {
                let (api, runtime): (&super::Api, _) = (Box::leak(Box::default()), super::paused_runtime());
                let _inside = runtime.enter();
                bencher.bench_local(|| super::first_try(api, super::subjects::$name));
            })*
        }
    };
}

retry_benches::subjects!(benchmarks);

macro_rules! retries {
    ($bare_call:ident $($name:ident)*) => {
        #[divan::bench_group(sample_size = 100, sample_count = 300)]
        mod four_retries {
            $(#[divan::bench]
            fn $name(bencher: divan::Bencher<'_, '_>) {
                let (api, runtime): (&super::Api, _) = (Box::leak(Box::default()), super::paused_runtime());
                bencher.bench_local(|| runtime.block_on(super::with_retries(api, 4, super::subjects::$name)));
            })*
        }
    };
}

retry_benches::subjects!(retries);

/// A write would move the budget's cache line between the cores, and two threads would be far slower.
#[divan::bench(threads = [1, 2], sample_size = 10_000, sample_count = 300)]
fn success_on_a_shared_full_budget() {
    static API: Api = Api(std::sync::atomic::AtomicU32::new(0));
    first_try(&API, retry_benches::options::annotated::budget);
}
