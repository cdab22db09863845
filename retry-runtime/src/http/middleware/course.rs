//! The protocol's steps for one request. None of them waits, so a hand-written future can take them.

use std::time::Duration;

use super::{Repeat, Settings};
use crate::Refused;
use crate::classify::{ErrorText, Verdict};
use crate::http::head::Head;
use crate::parts::breaker::Ticket;
use crate::platform::pass::Pass;
use crate::protocol::{Admit, Call, Failure, History, Part, Stop};

/// One request's call. Each step takes the settings that it was started with.
pub(crate) struct Course {
    call: Call<History>,
    ticket: Ticket,
}

/// In the order of the attribute's.
#[inline(always)]
fn parts<'a>(settings: &'a Settings, ticket: &'a mut Ticket) -> impl Part + 'a {
    ((settings.cooldown(), settings.breaker().map(|breaker| ticket.at(breaker))), settings.budget())
}

impl Course {
    #[inline(always)]
    pub(crate) fn start(settings: &Settings) -> Self {
        Self { call: Call::timed(&settings.site), ticket: Ticket::default() }
    }

    /// An attempt is due. Unless it must pause or stop, it has begun.
    #[inline]
    pub(crate) fn admit(&mut self, settings: &Settings) -> Admit {
        let mut parts = parts(settings, &mut self.ticket);
        let pause = self.call.admit(&settings.site, &mut parts)?;
        if pause.is_none() {
            self.call.begin(&settings.site, parts);
        }
        Ok(pause)
    }

    /// To be put around the attempt, which may be a breaker's probe.
    pub(crate) fn pass(&self) -> Pass {
        self.ticket.pass()
    }

    /// What a call that was not admitted ends with.
    pub(crate) fn refused(&self, stop: Stop) -> Refused {
        self.call.refused(stop)
    }

    pub(crate) fn succeed(&mut self, settings: &Settings) {
        self.call.succeed(&settings.site, parts(settings, &mut self.ticket));
    }

    /// The attempt failed: answers with the wait before the next, or ends the call.
    #[cold]
    pub(crate) fn fail(
        &mut self,
        settings: &Settings,
        repeat: Repeat,
        verdict: Verdict,
        error: ErrorText<'_>,
    ) -> Option<Duration> {
        let mut site = settings.site;
        match repeat {
            Repeat::Never => site.plan.max_attempts = 1,
            _ => site.idempotent = settings.idempotent.unwrap_or(repeat == Repeat::Freely),
        }
        let mut parts = parts(settings, &mut self.ticket);
        let decision = self.call.decide(&site, &mut parts, Failure::new(verdict), error);
        decision.map_err(|stop| self.call.give_up(&site, parts, stop, error)).ok()
    }

    /// The same for a reply with an error status. A server that `redirected` the request has acted on it,
    /// whatever the next one says.
    #[cold]
    pub(crate) fn fail_with_reply(
        &mut self,
        settings: &Settings,
        repeat: Repeat,
        head: Head<'_>,
        redirected: bool,
    ) -> Option<Duration> {
        let mut verdict = settings.judge(head);
        verdict.no_effect &= !redirected;
        self.fail(
            settings,
            repeat,
            verdict,
            ErrorText::Display(&format_args!("HTTP {}", head.status.as_str())),
        )
    }

    /// Ends the call between attempts.
    #[cold]
    pub(crate) fn give_up(&mut self, settings: &Settings, stop: Stop, error: ErrorText<'_>) {
        self.call.give_up(&settings.site, parts(settings, &mut self.ticket), stop, error);
    }
}
