//! A retry allowance shared between calls.

use core::sync::atomic::Ordering::Relaxed;

#[cfg(not(target_has_atomic = "64"))]
use {core::primitive::u32 as Amount, core::sync::atomic::AtomicU32 as Balance};
#[cfg(target_has_atomic = "64")]
use {core::primitive::u64 as Amount, core::sync::atomic::AtomicU64 as Balance};

/// The balance is kept in hundredths of a token, so that ten tenths make exactly one.
const TOKEN: Amount = 100;

/// Limits the retries of many calls together, so that an outage does not multiply the load.
///
/// A retry spends one token and a success earns a tenth of one. A call that finds less than a token
/// stops with [`GiveUp::BudgetExhausted`](crate::GiveUp::BudgetExhausted). First attempts are never
/// refused. Spending and earning take no lock, and a success writes nothing while the budget is full.
///
/// A durable retry that finds no token stays stored, and one goes through every 10 seconds all the same. A
/// durable retry that succeeds also earns a whole token, so that a backlog can start again.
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
    capacity: Balance,
    reward: Amount,
    name: Option<crate::platform::OwnedName>,
    /// When the next retry of stored work may go through without a token.
    #[cfg(feature = "_durable")]
    pub(crate) next_free: std::sync::Mutex<Option<crate::platform::Moment>>,
}

impl Budget {
    /// A full budget of `tokens` retries. Without 64-bit atomics it holds at most 42 million.
    pub const fn new(tokens: u32) -> Self {
        let capacity = (tokens as Amount).saturating_mul(TOKEN);
        Self {
            balance: Balance::new(capacity),
            capacity: Balance::new(capacity),
            name: None,
            reward: TOKEN / 10,
            #[cfg(feature = "_durable")]
            next_free: std::sync::Mutex::new(None),
        }
    }

    /// Sets what a success earns, in percent of a token. The default is 10.
    #[must_use]
    pub const fn earning_percent(mut self, percent: u32) -> Self {
        self.reward = percent as Amount;
        self
    }

    /// Names it in events, and gives it a gauge. A `static` with a name needs a `LazyLock`.
    #[must_use]
    #[cfg(not(target_os = "none"))]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into().into());
        crate::events::budget_changed(&self);
        self
    }

    #[inline]
    pub(crate) fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Changes how many tokens it holds when it is full. This affects the next retry of every call.
    ///
    /// A higher capacity adds the difference, and a lower one removes the tokens that no longer fit.
    ///
    /// A capacity of 0 stops all retries, with two exceptions. A retry that is already paid for is still
    /// made, and one retry of stored work goes through every 10 seconds.
    pub fn set_capacity(&self, tokens: u32) {
        let capacity = (tokens as Amount).saturating_mul(TOKEN);
        let added = capacity.saturating_sub(self.capacity.swap(capacity, Relaxed));
        self.update(|balance| Some(capacity.min(balance.saturating_add(added))));
    }

    /// The tokens left.
    pub fn available(&self) -> f64 {
        self.balance.load(Relaxed) as f64 / TOKEN as f64
    }

    /// Takes a token, if there is one.
    #[inline]
    pub(crate) fn spend(&self) -> bool {
        // A credit that raced with `set_capacity` may have left the balance above the capacity.
        self.update(|balance| balance.min(self.capacity.load(Relaxed)).checked_sub(TOKEN))
    }

    pub(crate) fn refund(&self) {
        self.credit(TOKEN);
    }

    /// Rewards a success.
    #[inline]
    pub(crate) fn earn(&self) {
        if self.balance.load(Relaxed) < self.capacity.load(Relaxed) {
            self.credit(self.reward);
        }
    }

    #[cold]
    fn credit(&self, amount: Amount) {
        let capacity = self.capacity.load(Relaxed);
        self.update(|balance| (balance < capacity).then(|| capacity.min(balance.saturating_add(amount))));
    }

    /// Changes the balance, unless `change` returns `None`. The balance guards no other memory, so `Relaxed`
    /// is enough.
    #[inline]
    fn update(&self, change: impl Fn(Amount) -> Option<Amount>) -> bool {
        let is_changed = self.balance.fetch_update(Relaxed, Relaxed, change).is_ok();
        crate::events::budget_changed(self);
        is_changed
    }
}
