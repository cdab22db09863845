//! Advice about `case`, `recover`, `poll_after` and `within`.

use std::io::{self, ErrorKind};

use retry_runtime::{Renewal, Transient, retry};

#[derive(Transient)]
enum Api {
    Status(u16),
    Denied,
    RateLimited,
    Unauthorized,
}

struct Client {
    renewal: Renewal,
}

impl Client {
    async fn refresh(&self) -> Result<(), Api> {
        Ok(())
    }
}

async fn refresh() -> Result<(), Api> {
    Ok(())
}

async fn log_in() -> io::Result<()> {
    Ok(())
}

async fn mend() {}

async fn renew() -> Result<(), String> {
    Ok(())
}

// message: this `case` does not say which errors it is for; add `on = …` or `when = |error| …`
// advice: add `on = …`
mended! { Api => network, case(fixed(1m), on = Api::Denied) }
// advice: `when = |error| …`
mended! { Api => network, case(fixed(1m), when = |error| matches!(error, Api::Denied)) }

// message: `case` takes an `on` or `when`, and a curve, preset or `policy`; write `case(on =
//   Api::RateLimited, fixed(60s), max_attempts = 5)`
// advice: write `case(on = Api::RateLimited, fixed(60s), max_attempts = 5)`
mended! { Api => network, case(on = Api::RateLimited, fixed(60s), max_attempts = 5) }

// message: `{}` belongs to the whole call; move it out of the `case`
// advice: move it out of the `case`
mended! { Api => network, case(on = Api::Denied, fixed(1m)), deadline = 5m, idempotent = false }

// message: an earlier `case` takes all of these errors, so this is never reached; put the narrower case
//   first, or remove one
// advice: put the narrower case first
mended! { Api => network, case(on = Api::Denied | Api::Status(429), batch), case(on = Api::Status, fixed(1m)) }
mended! { Api => network, case(when = |_| true, batch), case(on = _, fixed(1m)) }
// advice: remove one
mended! { Api => network, case(on = Api::Status, fixed(1m)) }

// message: a function has at most 8 cases; join those that wait alike with `|`
// advice: join those that wait alike with `|`
mended! { Api => network, case(on = Api::Status(400) | Api::Status(401), fixed(1m)) }

// message: a function has at most 32 recoveries; join those that do the same with `|`
// advice: join those that do the same with `|`
mended! { Api => network, recover(on = Api::Status(400) | Api::Status(401), with = refresh()) }

// message: this `recover` does not say which errors it is for; add `on = …` or `when = |error| …`
// advice: add `on = …`
mended! { Api => network, recover(with = refresh(), on = Api::Denied) }
// advice: `when = |error| …`
mended! { Api => network, recover(with = refresh(), when = |error| matches!(error, Api::Denied)) }

// message: `recover` takes an `on` or `when`, and a `with`; write `recover(on = Api::Unauthorized, with =
//   self.refresh())`
// advice: write `recover(on = Api::Unauthorized, with = self.refresh())`
impl Client {
    #[retry(network, recover(on = Api::Unauthorized, with = self.refresh()))]
    async fn whole(&self) -> Result<(), Api> {
        Ok(())
    }
}

// message: `recover` needs something to do; add `with = self.refresh()`
// advice: add `with = self.refresh()`
impl Client {
    #[retry(network, recover(on = Api::Denied, with = self.refresh()))]
    async fn something_to_do(&mut self) -> Result<(), Api> {
        Ok(())
    }
}

// message: `with` takes the call itself, not a closure; write `with = self.refresh()`
// advice: write `with = self.refresh()`
mended! { Api => network, recover(on = Api::Denied, with = refresh()) }

// message: `times` takes a number from 1 to 30; write `times = 2`
// advice: write `times = 2`
mended! { Api => network, recover(on = Api::Denied, with = refresh(), times = 2) }

// message: `recover` tries again at once, and has no policy; write `times = 2` to allow it twice
// advice: write `times = 2` to allow it twice
mended! { Api => network, recover(on = Api::Denied, with = refresh(), times = 2) }

// message: `shared` takes no literal; write `shared = &self.renewal`
// advice: write `shared = &self.renewal`
impl Client {
    #[retry(network, recover(on = Api::Denied, with = self.refresh(), shared = &self.renewal))]
    async fn shares(&self) -> Result<(), Api> {
        Ok(())
    }
}

// message: with `idempotent = false`, `recover` may repeat only what has had no effect; if that holds for all
//   these errors, as it does for a 401, add `no_effect` inside the parentheses
// advice: add `no_effect` inside the parentheses
mended! { local_io, idempotent = false, recover(on = ErrorKind::PermissionDenied, with = log_in(), no_effect) }

// message: a recovery that cannot fail is `with = async { mend().await; Ok::<_, YourError>(()) }`
// advice: `with = async { mend().await; Ok::<_, YourError>(()) }`
mended! { Api => network, recover(on = Api::Denied, with = async { mend().await; Ok::<_, Api>(()) }) }

// message: `poll_after` reads a value that is not ready; add `until = |value| …` to say which those are
// advice: add `until = |value| …` to say which those are
mended! { Api => network, poll_after = |_| None, until = |_value| true }

// message: `within` must be longer than the first wait, or nothing is ever retried; lengthen it, or shorten
//   that wait
// advice: lengthen it
mended! { network, within = 31s }
// advice: shorten that wait
mended! { exponential(1s), foreground, within = 2s }

// message: one that fails with another error is `with = async { renew().await.map_err(…) }`
// advice: `with = async { renew().await.map_err(…) }`
mended! { Api => network, recover(on = Api::Denied, with = async { renew().await.map_err(|_| Api::Denied) }) }
