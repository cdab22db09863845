//! The rules of retrying, as one plain loop. It shares no code with the library.

use std::cell::{RefCell, RefMut};
use std::time::Duration;

use retry_runtime::GiveUp::{self, *};
use retry_tests::secs;

use crate::case::{self, CAP, Caller, Error, Options, Outcome, Schedule, Step, UNLIMITED, Value};
use crate::drivers::{Driver, half_units};
use crate::facts::{Effects, Ended, Facts, Kind, ended, is_conflict, read, says_no_effect};
use crate::log::Event;
use crate::replay::Cursor;
use crate::shared::Shared;
use crate::writes::Writes;

const NEVER: Duration = secs(1 << 40);

/// What is left of an attempt that ran beside the last one, and failed first.
#[derive(Clone, Copy, Default)]
struct Beside {
    rule: Option<usize>,
    hint: Option<Duration>,
    forbidden: bool,
    /// Its rule's count has run out.
    was_last: bool,
}

/// What a call inherits from those around it.
#[derive(Clone, Copy)]
struct Scope {
    deadline: Duration,
    /// A call around it has `inner_retries = false`.
    is_inner: bool,
    probe: Option<u32>,
}

/// Why a call stops, and whether stored work is over then, or is only due again at some time.
struct Stop(GiveUp, Option<Duration>);

struct Call<'a> {
    log: Cursor<'a>,
    shared: &'a RefCell<Shared>,
    call: &'a case::Call,
    options: &'a Options,
    scope: Scope,
    own_deadline: Duration,
    has_begun: bool,
    cancelled_at: Duration,
    /// The failures that count, in all and for each rule.
    failed: u32,
    counts: [u32; 2],
    recoveries_in_a_row: u32,
    /// Progress has set a count back.
    has_restarted: bool,
    /// How long the cooldown has held it.
    held: Duration,
    effects: Effects,
    has_used_context: bool,
    has_stopped: bool,
    /// The breaker's period when it admitted the attempt, and the probe that the attempt is.
    period: u32,
    probe: Option<u32>,
    beside: Beside,
    /// The stream's connection has given an item, which was its success.
    has_answered: bool,
    /// The next attempt follows a stream's clean end, and so costs no token.
    is_free: bool,
}

pub(crate) async fn caller<'a>(caller: &'a Caller, log: Cursor<'a>, shared: &'a RefCell<Shared>) {
    for action in caller.actions {
        let now = log.take_turn().await;
        log.expect(Event::Operated(*action));
        shared.borrow_mut().operate(*action, now);
    }
    log.start(caller.after).await;
    let deadline = log.now() + caller.patience.unwrap_or(NEVER);
    Call::new(&caller.call, log, shared, Scope { deadline, is_inner: false, probe: None }).run().await;
}

impl<'a> Call<'a> {
    fn new(call: &'a case::Call, log: Cursor<'a>, shared: &'a RefCell<Shared>, scope: Scope) -> Self {
        let (options, after) = (&call.options, |time: Option<Duration>| log.now() + time.unwrap_or(NEVER));
        Self {
            log,
            shared,
            call,
            options,
            scope: Scope { deadline: scope.deadline.min(after(options.within)), ..scope },
            own_deadline: after(options.policy.deadline),
            has_begun: false,
            cancelled_at: after(options.cancel),
            failed: 0,
            counts: [0, 0],
            recoveries_in_a_row: 0,
            has_restarted: false,
            held: Duration::ZERO,
            effects: Effects::default(),
            has_used_context: false,
            has_stopped: false,
            period: 0,
            probe: None,
            beside: Beside::default(),
            has_answered: false,
            is_free: false,
        }
    }

    /// Gives how the call ended, for the attempt around it.
    async fn run(mut self) -> Ended {
        loop {
            let (mut last, stop) = self.retry().await;
            match stop {
                // A worker tells nobody of work that goes on.
                Some(Stop(reason, Some(time))) if self.call.driver == Driver::Worker => {
                    self.sleep(time).await;
                    // A retry that found no token pays when it is due. One in each 10s needs none, and waits are longer.
                    if reason == BudgetExhausted {
                        self.shared().budget.spend();
                    }
                    continue;
                }
                Some(stop) => {
                    let reason = stop.0;
                    self.give_up(stop, &mut last.outcome);
                    if self.options.map_err && last.outcome.is_err() {
                        self.log.expect(Event::MapErr { attempt: self.failed, reason });
                    }
                }
                None => {}
            }
            self.expect_result(last.outcome);
            self.effects.unknown |= self.has_stopped;
            let writes = Writes::of(self.call, self.effects, self.has_used_context);
            return Ended { inner: self.effects, writes, ..last };
        }
    }

    async fn retry(&mut self) -> (Ended, Option<Stop>) {
        loop {
            if let Err(stop) = self.admit().await {
                let error = Error::Refused { is_untried: self.failed == 0 && !self.is_stored() };
                return (ended(Err(error)), Some(stop));
            }
            let (last, facts, began, is_recovery) = loop {
                let began = self.log.now();
                let last = self.attempt().await;
                if last.outcome.is_ok() && self.options.reopen {
                    // The stream has opened, so a hedge is over. Its end is retried as a value that is not ready is.
                    self.beside = Beside::default();
                } else if last.outcome == Ok(Value::Done) || last.outcome.is_ok() && !self.options.until {
                    self.effects.unknown = true;
                    self.succeed();
                    // A stored retry that succeeds gets its token back.
                    self.earn(10 * u32::from(self.is_stored() && self.failed > 0));
                    return (last, None);
                }
                let mut facts = read(self.options, &last, self.repeats_key());
                facts.forbidden |= self.beside.forbidden;
                if is_conflict(&last) {
                    facts.rule = facts.rule.or(self.beside.rule);
                }
                self.effects.add(facts.effects);
                self.tell_breaker(facts.kind);
                match self.may_recover(&last, &facts, began) {
                    Ok(true) => self.tell_cooldown(&facts, None),
                    Ok(false) => break (last, facts, began, false),
                    Err(stop) => {
                        self.failed += 1;
                        self.counts[0] += 1;
                        self.tell_cooldown(&facts, None);
                        return (last, Some(stop));
                    }
                }
                self.beside = Beside::default();
                self.log.expect(Event::Recovering);
                self.log.expect(Event::Recovery);
                // It has the whole `attempt_timeout`, whatever the deadline.
                let step = self.shared().next_step(self.call, true);
                let recovery = self.request(step, NEVER).await;
                if recovery.outcome.is_err() {
                    let facts = read(
                        &Options { recover: None, ..self.options.clone() },
                        &recovery,
                        self.repeats_key(),
                    );
                    self.tell_breaker(facts.kind);
                    break (recovery, facts, self.log.now(), true);
                }
            };
            let wait = self.schedule(&last, &facts, began);
            self.tell_cooldown(&facts, wait.ok());
            let wait = wait.map_err(|reason| match reason {
                Permanent | NotIdempotent if is_recovery => Stop(RecoveryFailed, None),
                _ => Stop(reason, None),
            });
            self.is_free = last.outcome.is_ok() && self.options.reopen;
            let waited = match wait.and_then(|wait| self.allow(wait, facts.hint)) {
                Ok(wait) => self.wait(wait, facts.rule.unwrap()).await,
                Err(stop) => Err(stop),
            };
            if let Err(stop) = waited {
                return (last, Some(stop));
            }
        }
    }

    /// Holds the call while a ban is in force, or the breaker is shut.
    async fn admit(&mut self) -> Result<(), Stop> {
        // A retry has been paid for, and a call that ends here gets that token back.
        let is_paid = self.failed > 0 && !self.is_free;
        loop {
            let held = match (self.ban_left(Duration::ZERO), self.breaker_shut(Duration::ZERO)) {
                (Err(stop), _) | (Ok(None), Err(stop)) => Err(stop),
                (Ok(Some(left)), _) => self.hold("cooldown", left, self.hold_allowed()).await,
                (Ok(None), Ok(Some(least))) => self.hold("breaker", least, NEVER).await,
                (Ok(None), Ok(None)) => break,
            };
            held.inspect_err(|_| self.earn(10 * u32::from(is_paid)))?;
        }
        let (is_asked, now) = (self.options.breaker && !self.is_inside_probe(), self.log.now());
        let mut shared = self.shared();
        self.period = shared.breaker.period;
        self.probe = is_asked.then(|| shared.breaker.admit(now)).flatten();
        Ok(())
    }

    async fn hold(&mut self, by: &str, least: Duration, most: Duration) -> Result<(), Stop> {
        let wait = self.log.expect_hold(by, least, most.min(self.time_left()));
        // An operator may end the hold early, which is known once the other callers have had their turns.
        let (since, known) = (self.log.now(), self.shared().releases.len());
        self.log.take_turn().await;
        let released = self.shared().releases[known..].iter().find(|it| it.0 == by).map_or(NEVER, |it| it.1);
        let stop = self.sleep_from(since, wait.min(released - since)).await;
        if by == "cooldown" {
            // The log has rounded the wait down, and the clock shows what it was.
            self.held += wait.max(self.log.now() - since);
        }
        stop.map_or(Ok(()), Err)
    }

    /// What is left of a ban that lasts beyond `wait`, or why the call will not sit it out.
    fn ban_left(&self, wait: Duration) -> Result<Option<Duration>, Stop> {
        let (shared, now) = (self.shared(), self.log.now());
        if !self.options.cooldown || shared.ban.ends <= now + wait {
            return Ok(None);
        }
        let (left, asked) = (shared.ban.ends - now, shared.ban.asked_until - now);
        let is_too_long =
            asked > self.hint_limit(0).min(self.time_left()) || left - wait > self.hold_allowed();
        if is_too_long { Err(Stop(HintTooLong, Some(left))) } else { Ok(Some(left)) }
    }

    fn hold_allowed(&self) -> Duration {
        if self.is_impatient() { self.hint_limit(0).saturating_sub(self.held) } else { NEVER }
    }

    /// For how long at least the breaker holds the call, or why the call will not wait for it.
    fn breaker_shut(&self, wait: Duration) -> Result<Option<Duration>, Stop> {
        let is_asked = self.options.breaker && !self.is_inside_probe();
        match self.shared().breaker.shut_for(self.log.now()).filter(|_| is_asked) {
            Some(least) if self.is_impatient() => Err(Stop(BreakerOpen, Some(least.max(wait)))),
            Some(least) if least > self.time_left() => Err(Stop(DeadlineExceeded, Some(least))),
            least => Ok(least),
        }
    }

    fn is_inside_probe(&self) -> bool {
        self.shared().breaker.is_probing_with(self.scope.probe)
    }

    async fn attempt(&mut self) -> Ended {
        self.has_answered = false;
        // The deadline of stored work runs from its first attempt.
        if !std::mem::replace(&mut self.has_begun, true) && self.is_stored() {
            self.own_deadline = self.log.now() + self.options.policy.deadline.unwrap_or(NEVER);
        }
        self.beside = Beside::default();
        if !self.options.idempotent && self.options.attempt_timeout.is_some() && self.time_left().is_zero() {
            return Ended {
                not_begun: true,
                ..self.end(Step { takes: NEVER, ..Step::DONE }, Duration::ZERO)
            };
        }
        self.expect_attempt(self.effects.any());
        let step = self.shared().next_step(self.call, false);
        (self.has_used_context, self.has_stopped) = (self.options.context, step.stops);
        let (mut inner, mut writes) = (Effects::default(), Writes::default());
        if let Some(call) = &self.call.inner {
            let (is_inner, probe) = (!self.options.inner_retries, self.probe);
            let called = Box::pin(
                Call::new(call, self.log, self.shared, Scope { is_inner, probe, ..self.scope }).run(),
            );
            let called = called.await;
            (inner, writes) = (called.inner, called.writes);
            if called.outcome.is_err() && !self.call.ignores_inner_error {
                return Ended {
                    timed_out: false,
                    not_begun: false,
                    progressed: false,
                    stopped: step.stops,
                    ..called
                };
            }
        }
        match self.options.hedge {
            Some(delay) if self.lasts(step, self.deadline()) > delay => self.hedge(step, delay).await,
            _ => Ended { inner, writes, ..self.request(step, self.deadline()).await },
        }
    }

    fn expect_attempt(&self, may_have_had_effect: bool) {
        self.log
            .expect(Event::Attempt(self.options.context.then_some((self.failed + 1, may_have_had_effect))));
    }

    /// How long a request runs before it ends, makes progress or times out.
    fn lasts(&self, step: Step, deadline: Duration) -> Duration {
        let left = deadline.saturating_sub(self.log.now());
        step.takes.min(self.options.attempt_timeout.map_or(NEVER, |limit| limit.min(left)))
    }

    /// How a request ends that has run for `time`.
    fn end(&self, step: Step, time: Duration) -> Ended {
        if time == step.takes {
            return Ended { stopped: step.stops, ..ended(step.outcome) };
        }
        let Options { attempt_timeout, within, policy, .. } = self.options;
        let was_short =
            [*attempt_timeout, *within, policy.deadline].iter().flatten().all(|full| time < *full);
        Ended {
            timed_out: true,
            was_short,
            stopped: step.stops,
            ..ended(Err(Error::TimedOut { after: time }))
        }
    }

    async fn request(&mut self, step: Step, deadline: Duration) -> Ended {
        let (began, mut progressed) = (self.log.now(), false);
        let mut time = self.lasts(step, deadline);
        self.log.sleep_until(began + time).await;
        if step.progresses && time == step.takes {
            self.log.expect(Event::Progress);
            progressed = true;
            if self.call.driver == Driver::Stream {
                self.succeed();
                self.has_answered = true;
            }
            // Progress restarts the timeout.
            time = self.lasts(step, deadline);
            self.log.sleep_until(self.log.now() + time).await;
        }
        self.log.expect(Event::Ended);
        Ended { progressed, ..self.end(step, time) }
    }

    /// The first request is slow.
    async fn hedge(&mut self, first: Step, delay: Duration) -> Ended {
        let (began, lasts) = (self.log.now(), self.lasts(first, self.deadline()));
        let (first, at) = ((began + lasts, self.end(first, lasts)), began + delay);
        let starts = {
            let mut shared = self.shared();
            let is_closed = shared.breaker.period == self.period
                && shared.breaker.state(at) == retry_runtime::BreakerState::Closed;
            !self.scope.is_inner
                && self.counts[0] + 1 < self.options.policy.max_attempts
                && self.failed + 1 < self.total_limit()
                && at < self.deadline().min(self.cancelled_at)
                && (is_closed || !self.options.breaker)
                && (shared.ban.ends <= at || !self.options.cooldown)
                && (!self.options.budget || shared.budget.spend())
        };
        if !starts {
            self.log.sleep_until(first.0).await;
            self.log.expect(Event::Ended);
            return first.1;
        }
        self.log.sleep_until(at).await;
        self.log.expect(Event::Hedged);
        self.failed += 1;
        self.expect_attempt(true);
        let step = self.shared().next_step(self.call, false);
        let lasts = self.lasts(step, self.deadline());
        let mut both = [first, (at + lasts, self.end(step, lasts))];
        both.sort_by_key(|(ends, _)| *ends);
        let [(sooner, one), (later, other)] = both;
        self.log.sleep_until(sooner).await;
        self.log.expect(Event::Ended);
        let facts = read(self.options, &one, false);
        let is_failure = one.outcome.is_err() || one.outcome == Ok(Value::NotReady) && self.options.until;
        if !(is_failure && (is_conflict(&one) || facts.rule.is_some() && !facts.forbidden)) {
            self.log.expect(Event::Ended);
            self.effects.unknown = true;
            self.counts[0] += 1;
            return one;
        }
        let rule = facts.rule.unwrap_or(0);
        self.effects.add(facts.effects);
        self.counts[rule] += 1;
        self.tell_breaker(facts.kind);
        self.tell_cooldown(&facts, Some(self.rule(rule).wait_after(self.counts[rule])));
        let was_last = self.counts[rule] >= self.rule(rule).max_attempts;
        self.beside = Beside { rule: facts.rule, hint: facts.hint, forbidden: facts.forbidden, was_last };
        self.log.sleep_until(later).await;
        self.log.expect(Event::Ended);
        other
    }

    fn succeed(&mut self) {
        if !self.has_answered {
            self.tell_breaker(Kind::Answer);
            self.earn(1);
        }
    }

    fn earn(&self, tenths: u32) {
        if self.options.budget {
            self.shared().budget.earn(tenths);
        }
    }

    fn tell_breaker(&mut self, kind: Kind) {
        let breaker = &mut self.shared().breaker;
        match kind {
            _ if !self.options.breaker => {}
            Kind::Answer | Kind::Fault => {
                breaker.record(self.log.now(), &mut self.period, kind == Kind::Fault)
            }
            Kind::Throttle | Kind::Ours => breaker.release(self.probe.take()),
        }
    }

    /// A throttle begins a ban, for its hint or else for the wait that the call draws, or would have drawn.
    fn tell_cooldown(&self, facts: &Facts, wait: Option<Duration>) {
        let rule = facts.rule.unwrap_or(0);
        let asked = facts.hint.or(wait).unwrap_or(self.rule(rule).wait_after(self.counts[rule].max(1)));
        if self.options.cooldown && facts.kind == Kind::Throttle {
            self.shared().ban.extend(self.log.now(), asked, self.hint_limit(rule));
        }
    }

    /// Progress starts every count again, and so does an attempt that was healthy for `reset_after`.
    fn restart_after_progress(&mut self, last: &Ended, facts: &Facts, began: Duration) {
        let reset_after = self.rule(facts.rule.unwrap_or(0)).reset_after.or(self.options.policy.reset_after);
        let has_lasted = reset_after.map(|time| self.log.now() - began >= time);
        let progressed = last.progressed && (self.call.driver != Driver::Stream || has_lasted != Some(false));
        let has_not_opened = self.call.driver == Driver::Stream && last.outcome.is_err() && !last.progressed;
        if progressed || has_lasted == Some(true) && !last.timed_out && !has_not_opened {
            self.has_restarted |= self.failed > 0;
            (self.failed, self.counts, self.recoveries_in_a_row, self.beside.was_last) =
                (0, [0, 0], 0, false);
        }
    }

    fn repeats_key(&self) -> bool {
        self.call.sends_key && self.effects.any()
    }

    fn may_recover(&mut self, last: &Ended, facts: &Facts, began: Duration) -> Result<bool, Stop> {
        let Some(recover) =
            self.options.recover.filter(|_| facts.recoverable && facts.allow_repeat_by(self.call))
        else {
            return Ok(false);
        };
        self.restart_after_progress(last, facts, began);
        let (now, later) = (self.log.now(), Some(self.options.policy.first));
        let stop = match () {
            _ if self.recoveries_in_a_row == recover.times => return Ok(false),
            _ if now >= self.own_deadline => Stop(DeadlineExceeded, None),
            _ if now >= self.cancelled_at => Stop(Cancelled, later),
            _ if now >= self.scope.deadline => Stop(DeadlineExceeded, later),
            _ => {
                self.recoveries_in_a_row += 1;
                return Ok(true);
            }
        };
        if facts.rule.is_some() { Ok(false) } else { Err(stop) }
    }

    /// Counts the failure, and gives the wait that its rule has for it.
    fn schedule(&mut self, last: &Ended, facts: &Facts, began: Duration) -> Result<Duration, GiveUp> {
        let rule = facts.rule.filter(|_| facts.allow_repeat_by(self.call));
        if rule.is_some() {
            self.restart_after_progress(last, facts, began);
        }
        self.failed += 1;
        self.counts[facts.rule.unwrap_or(0)] += 1;
        self.recoveries_in_a_row = 0;
        let Some(rule) = rule else {
            let is_wanted = !facts.forbidden && (facts.rule.is_some() || facts.recoverable);
            return Err(if is_wanted && !facts.allow_repeat_by(self.call) {
                NotIdempotent
            } else {
                Permanent
            });
        };
        if self.counts[rule] >= self.rule(rule).max_attempts
            || self.beside.was_last
            || self.failed >= self.total_limit()
        {
            return Err(AttemptsExhausted);
        }
        let hint = facts.hint.max(self.beside.hint).unwrap_or_default();
        let left = self.own_deadline.saturating_sub(self.log.now());
        match hint.max(self.rule(rule).wait_after(self.counts[rule])) {
            _ if hint > self.hint_limit(rule).min(left) => Err(HintTooLong),
            wait if wait > left => Err(DeadlineExceeded),
            wait => Ok(wait),
        }
    }

    /// Asks all that can end this call, though the work is worth another attempt.
    fn allow(&mut self, wait: Duration, hint: Option<Duration>) -> Result<Duration, Stop> {
        let refuse_if = |applies: bool, reason| if applies { Err(Stop(reason, Some(wait))) } else { Ok(()) };
        let left = self.scope.deadline.saturating_sub(self.log.now());
        refuse_if(self.log.now() >= self.cancelled_at, Cancelled)?;
        refuse_if(self.scope.is_inner, InnerRetriesOff)?;
        refuse_if(hint.max(self.beside.hint) > Some(left), HintTooLong)?;
        refuse_if(wait > left, DeadlineExceeded)?;
        self.ban_left(wait)?;
        self.breaker_shut(wait)?;
        refuse_if(self.options.budget && !self.is_free && !self.shared().budget.spend(), BudgetExhausted)?;
        Ok(wait)
    }

    async fn wait(&mut self, wait: Duration, rule: usize) -> Result<(), Stop> {
        if self.failed <= 30 || self.failed.is_power_of_two() {
            let (count, limit) = (self.counts[rule], self.rule(rule).max_attempts);
            self.log.expect(Event::Retrying { count, limit, wait });
        }
        if self.options.hooks {
            self.log.expect(Event::OnRetry { attempt: self.failed, wait });
        }
        self.sleep(wait).await.map_or(Ok(()), Err).inspect_err(|_| self.earn(10 * u32::from(!self.is_free)))
    }

    /// Only `cancel` ends it early.
    async fn sleep(&mut self, wait: Duration) -> Option<Stop> {
        self.sleep_from(self.log.now(), wait).await
    }

    async fn sleep_from(&mut self, since: Duration, wait: Duration) -> Option<Stop> {
        self.log.sleep_until((since + wait).min(self.cancelled_at.max(since))).await;
        // A record does not say what its attempts did, so a worker assumes the worst that it cannot rule out.
        let assumes_effect = self.options.idempotent && self.failed > 0 || self.has_restarted;
        self.effects.unknown |= self.call.driver == Driver::Worker && assumes_effect;
        (self.log.now() >= self.cancelled_at).then_some(Stop(Cancelled, Some(wait)))
    }

    fn give_up(&mut self, Stop(reason, due_again): Stop, outcome: &mut Outcome) {
        self.log.expect(Event::GaveUp { reason: reason.as_str().into() });
        if due_again.is_some() && self.is_stored() {
            // The work goes on, so nobody may be told that it had no effect.
            if outcome.is_err_and(says_no_effect) || self.failed > 0 && !self.effects.any() {
                *outcome = Err(Error::Pending);
            }
            self.effects.unknown = true;
            return;
        }
        if self.options.hooks {
            let (attempt, may_have_had_effect) = (self.failed, self.effects.any());
            self.log.expect(Event::OnGiveUp { attempt, reason, may_have_had_effect });
        }
        let is_excluded = matches!(reason, Permanent | RecoveryFailed | Cancelled | NotIdempotent);
        if self.options.fallback && outcome.is_err() && !is_excluded && !self.scope.is_inner {
            (*outcome, self.effects.unknown) = (Ok(Value::Fallback), true);
        }
    }

    fn expect_result(&self, outcome: Outcome) {
        let (shared, now) = (self.shared(), self.log.now());
        let (breaker, ban) = (shared.breaker.state(now), half_units(shared.ban.ends.saturating_sub(now)));
        self.log.expect(Event::Returned { outcome, breaker, ban, budget: shared.budget.tenths });
    }

    fn is_stored(&self) -> bool {
        matches!(self.call.driver, Driver::Durable | Driver::Worker)
    }

    fn rule(&self, rule: usize) -> Schedule {
        self.options.case.filter(|_| rule == 1).map_or(self.options.policy, |(_, policy)| policy)
    }

    /// Nobody waits for the end of an endless call.
    fn is_impatient(&self) -> bool {
        self.options.policy.foreground && !self.options.policy.is_endless()
    }

    fn total_limit(&self) -> u32 {
        let could_not_be_stopped =
            self.call.driver == Driver::Blocking && self.options.policy.deadline.is_none();
        if (self.rule(0).is_unlimited() || self.rule(1).is_unlimited()) && !could_not_be_stopped {
            UNLIMITED
        } else {
            30
        }
    }

    fn hint_limit(&self, rule: usize) -> Duration {
        let Schedule { foreground, deadline, max_retry_after, .. } = self.options.policy;
        let usual = match (self.rule(rule).is_unlimited(), deadline) {
            (true, Some(_)) => CAP,
            (false, None) if foreground => secs(60),
            _ => secs(5 * 3600),
        };
        self.rule(rule).max_retry_after.or(max_retry_after).unwrap_or(usual)
    }

    fn deadline(&self) -> Duration {
        self.own_deadline.min(self.scope.deadline)
    }

    fn time_left(&self) -> Duration {
        self.deadline().saturating_sub(self.log.now())
    }

    fn shared(&self) -> RefMut<'a, Shared> {
        self.shared.borrow_mut()
    }
}
