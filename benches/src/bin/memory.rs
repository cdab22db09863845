//! Future sizes, allocations, and the heap that a million waiting tasks take.

use std::alloc::System;
use std::sync::atomic::Ordering::Relaxed;

use retry_benches::{Api, Measure, Reply, paused_runtime, subjects, waits_on_tokio, with_retries};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const TASKS: usize = 1_000_000;

struct Memory;

impl Measure for Memory {
    fn measure<F: Future<Output = Reply> + Send + 'static>(
        &mut self,
        name: &'static str,
        call: impl Fn(&'static Api) -> F + Copy,
    ) {
        if !waits_on_tokio(name) {
            return;
        }
        let api: &Api = Box::leak(Box::default());
        paused_runtime().block_on(async {
            // The first call pays for what is made once: tokio's wakers and tracing's call sites.
            with_retries(api, 3, call).await;
            let region = Region::new(HEAP);
            with_retries(api, 0, call).await;
            with_retries(api, 3, call).await;
            let allocations = region.change().allocations;

            api.0.store(TASKS as u32, Relaxed);
            let region = Region::new(HEAP);
            (0..TASKS).for_each(|_| drop(tokio::spawn(call(api))));
            while api.0.load(Relaxed) > 0 {
                tokio::task::yield_now().await;
            }
            let held = region.change().bytes_allocated - region.change().bytes_deallocated;
            println!("{name:16} {:>12} {allocations:>12} {:>12}", size_of::<F>(), held / TASKS);
        });
    }
}

fn main() {
    println!("{:16} {:>12} {:>12} {:>12}", "", "future bytes", "allocations", "task bytes");
    subjects::each(&mut Memory);
}
