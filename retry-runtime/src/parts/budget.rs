//! A retry allowance shared between calls.

use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use crate::GiveUp;
use crate::protocol::{Attempt, Part, Site, Stop};

#[cfg(not(target_has_atomic = "64"))]
use {core::primitive::u32 as Amount, core::sync::atomic::AtomicU32 as Balance};
#[cfg(target_has_atomic = "64")]
use {core::primitive::u64 as Amount, core::sync::atomic::AtomicU64 as Balance};

/// The balance is kept in hundredths of a token, so that ten tenths make exactly one.
const TOKEN: Amount = 100;

/// Limits the retries of many calls together, so that an outage does not multiply the load.
///
/// A retry spends one token and a success earns a tenth of one. A call that finds less than a token
/// stops with [`GiveUp::BudgetExhausted`]. First attempts are never
/// refused. A budget takes no lock, and a success writes nothing while it is full.
///
/// ```
/// use retry_runtime::{Budget, retry};
///
/// static BILLING: Budget = Budget::new(100);
///
/// #[retry(network, jitter, budget = &BILLING)]
/// async fn invoice() -> std::io::Result<()> {
///     Ok(())
/// }
/// ```
#[derive(Debug)]
pub struct Budget {
    balance: Balance,
    capacity: Amount,
    reward: Amount,
}

impl Budget {
    /// A full budget of `tokens` retries. Without 64-bit atomics it holds at most 42 million.
    pub const fn new(tokens: u32) -> Self {
        let capacity = (tokens as Amount).saturating_mul(TOKEN);
        Self { balance: Balance::new(capacity), capacity, reward: TOKEN / 10 }
    }

    /// Sets what a success earns, in percent of a token. The default is 10.
    #[must_use]
    pub const fn earning_percent(mut self, percent: u32) -> Self {
        self.reward = percent as Amount;
        self
    }

    /// The tokens left.
    pub fn available(&self) -> f64 {
        self.balance.load(Relaxed) as f64 / TOKEN as f64
    }

    #[cold]
    fn credit(&self, amount: Amount) {
        self.update(|balance| {
            (balance < self.capacity).then(|| self.capacity.min(balance.saturating_add(amount)))
        });
    }

    /// `None` leaves the balance unwritten. It guards no other memory, so `Relaxed` is enough.
    #[inline]
    fn update(&self, change: impl Fn(Amount) -> Option<Amount>) -> bool {
        self.balance.fetch_update(Relaxed, Relaxed, change).is_ok()
    }
}

impl Part for &Budget {
    fn reserve(&mut self, _: &Attempt<'_>, wait: Duration) -> Result<(), Stop> {
        let is_paid = self.update(|balance| balance.checked_sub(TOKEN));
        if is_paid { Ok(()) } else { Err(Stop::for_now(GiveUp::BudgetExhausted, wait)) }
    }

    fn refund(&mut self) {
        self.credit(TOKEN);
    }

    #[inline]
    fn end(&mut self, _: &Site, end: Result<(), GiveUp>) {
        if end.is_ok() && self.balance.load(Relaxed) < self.capacity {
            self.credit(self.reward);
        }
    }
}

/// Lends a budget to a step, through any pointer.
#[inline(always)]
pub fn budget(budget: &Budget) -> &Budget {
    budget
}

/// The first value of a `budget = …` that each step evaluates again, since it may borrow `self`.
pub struct FirstValue<T>(pub T);

impl FirstValue<Budget> {
    /// A budget that the expression has made is the call's own. One made for each step would never run out.
    pub fn own_budget(self) -> Option<Budget> {
        Some(self.0)
    }
}

#[cfg(not(target_os = "none"))]
impl FirstValue<std::sync::Arc<Budget>> {
    /// So may one behind a count be.
    pub fn own_budget(self) -> Option<std::sync::Arc<Budget>> {
        Some(self.0)
    }
}

/// Lookup comes here where the value only points to a budget.
pub trait Points: Sized {
    /// There is nothing to keep.
    #[inline(always)]
    fn own_budget(self) -> Option<Budget> {
        None
    }
}

impl<T> Points for FirstValue<T> {}
