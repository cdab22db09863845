use std::cell::Cell;
use std::io::Result;
use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};

use retry_runtime::retry;
use retry_tests::{Flaky, recovers, secs};

/// Not `Clone`, so a function that takes one shows by compiling that it is not cloned.
#[derive(Debug, PartialEq)]
struct Unique {
    name: String,
    size: usize,
}

fn unique() -> Unique {
    Unique { name: "unique".into(), size: 2 }
}

async fn send(flaky: &Flaky, text: String) -> Result<String> {
    flaky.call().await.map(|_| text)
}

/// Declares a function for each way to give `text` away, and checks that each attempt has it.
macro_rules! each_gives_away {
    (($flaky:ident, $text:ident: $ty:ty = $value:expr) $($body:block)*) => {$({
        #[retry(network)]
        async fn give($flaky: &'static Flaky, $text: $ty) -> Result<String> $body
        recovers!(|flaky| give(flaky, $value), "text");
    })*};
}

#[tokio::test(start_paused = true)]
async fn what_is_given_away_is_cloned() {
    struct Request {
        text: String,
    }

    each_gives_away! { (flaky, text: String = "text".into())
        { send(flaky, text).await }
        { let moved = text; send(flaky, moved).await }
        { send(flaky, Request { text }.text).await }
        { send(flaky, (text, 0).0).await }
        { send(flaky, text.into_boxed_str().into()).await }
        { send(flaky, text + "").await }
        { let mut list = vec![text]; list.push(String::new()); send(flaky, list.concat()).await }
        { flaky.call().await?; Ok(text) }
        { flaky.call().await.map(|_| text) }
        { flaky.call().await.map(move |_| format!("{text}{}", "")) }
        { tokio::spawn(async move { send(flaky, text.clone()).await }).await? }
        { tokio::join!(send(flaky, text), async {}).0 }
        { tokio::select! { sent = send(flaky, text) => sent, () = std::future::pending() => unreachable!() } }
        { assert!(!std::convert::identity(text).is_empty()); send(flaky, "text".into()).await }
        { let text = text.trim().to_owned(); send(flaky, text).await }
    }
    each_gives_away! { (flaky, text: Option<String> = Some("text".into()))
        { send(flaky, text.unwrap_or_default()).await }
        { send(flaky, text.filter(|it| !it.is_empty()).unwrap()).await }
        { match text { Some(text) => send(flaky, text).await, None => unreachable!() } }
        { let Some(text) = text else { unreachable!() }; send(flaky, text).await }
        { if let Some(text) = text { send(flaky, text).await } else { unreachable!() } }
    }
    each_gives_away! { (flaky, text: Vec<String> = vec!["te".into(), "xt".into()])
        { let mut all = String::new(); for part in text { all += &part; } send(flaky, all).await }
    }
    each_gives_away! { (flaky, text: impl Iterator<Item = char> + Clone = "text".chars())
        { send(flaky, text.collect()).await }
    }
    each_gives_away! { (flaky, text: impl FnOnce() -> String + Clone = || "text".into())
        { send(flaky, text()).await }
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_borrowed_needs_no_clone() {
    #[retry(network)]
    async fn borrow(flaky: &Flaky, value: Unique, other: Option<Unique>, _guard: Unique) -> Result<String> {
        flaky.call().await?;
        assert_eq!(value, unique());
        assert!(value == unique() && other.is_none() && matches!(other, None | Some(Unique { size: 0, .. })));
        if let Some(ref other) = other {
            return Ok(other.name.clone());
        }
        let size = std::cmp::max(value.size, 1);
        let text = format!("{} {named:?}", &value.name[..1], named = other);
        let value = text;
        Ok(value + &size.to_string())
    }

    #[retry(network)]
    async fn field(flaky: &Flaky, value: Unique) -> Result<String> {
        send(flaky, value.name).await
    }

    recovers!(|flaky| borrow(flaky, unique(), None, unique()), "u None2");
    recovers!(|flaky| field(flaky, unique()), "unique");
}

#[tokio::test(start_paused = true)]
async fn mut_starts_afresh_and_keep_carries_over() {
    #[retry(network, keep(kept, rest))]
    async fn push(
        flaky: &Flaky,
        mut fresh: Vec<u8>,
        mut kept: Unique,
        mut count: u8,
        mut slice: &mut [u8],
        mut rest: &str,
    ) -> Result<[usize; 5]> {
        fresh.push(0);
        kept.size += 1;
        count += 1;
        slice = &mut slice[1..];
        rest = &rest[1..];
        flaky.call().await?;
        Ok([fresh.len(), kept.size, count.into(), slice.len(), rest.len()])
    }

    recovers!(|flaky| push(flaky, Vec::new(), unique(), 0, &mut [0; 4], "four"), [1, 5, 1, 3, 1]);
}

#[tokio::test(start_paused = true)]
async fn clone_covers_what_the_macro_cannot_see() {
    #[derive(Clone)]
    struct Builder(Cell<usize>);

    impl Builder {
        fn finish(self) -> usize {
            self.0.get() + 1
        }
    }

    #[retry(network, clone(builder))]
    async fn build(flaky: &Flaky, builder: Builder) -> Result<usize> {
        let built = builder.finish();
        flaky.call().await.map(|_| built)
    }

    recovers!(|flaky| build(flaky, Builder(Cell::new(0))), 1);
}

#[tokio::test(start_paused = true)]
async fn changes_through_unique_references_persist() {
    fn write(mut out: impl std::io::Write) -> Result<()> {
        out.write_all(b"x")
    }

    #[retry(network)]
    async fn append(
        flaky: &Flaky,
        out: &mut Vec<u8>,
        maybe: Option<&mut Vec<u8>>,
        pinned: Pin<&mut Vec<u8>>,
    ) -> Result<usize> {
        write(out)?;
        maybe.map(write).transpose()?;
        write(pinned.get_mut())?;
        flaky.call().await
    }

    let [mut a, mut b, mut c] = [Vec::new(), Vec::new(), Vec::new()];
    recovers!(local, |flaky| append(flaky, &mut a, Some(&mut b), Pin::new(&mut c)), 3);
    assert_eq!([a, b, c], [b"xxx"; 3]);
}

#[tokio::test(start_paused = true)]
async fn arguments_that_are_not_sync_stay_send() {
    struct Private(Cell<usize>);

    #[retry(network, keep(private))]
    async fn read(
        flaky: &Flaky,
        inbox: mpsc::Receiver<usize>,
        cell: &mut Cell<usize>,
        get: impl Fn() -> usize + Send,
        private: Private,
    ) -> Result<usize> {
        let sum = inbox.try_recv().unwrap_or(1) + cell.get() + get() + private.0.get();
        flaky.call().await.map(|_| sum)
    }

    let not_sync = Cell::new(1);
    recovers!(
        |flaky| read(
            flaky,
            mpsc::channel().1,
            &mut Cell::new(1),
            move || not_sync.get(),
            Private(Cell::new(1))
        ),
        4
    );
}

#[tokio::test(start_paused = true)]
async fn arguments_live_until_the_call_ends_and_drop_in_the_usual_order() {
    type Log = Arc<Mutex<Vec<&'static str>>>;

    #[derive(Clone)]
    struct Noisy(&'static str, Log);

    impl Drop for Noisy {
        fn drop(&mut self) {
            self.1.lock().unwrap().push(self.0);
        }
    }

    #[retry(network, keep(kept), clone(given))]
    async fn hold(flaky: &Flaky, _: Noisy, kept: Noisy, given: Noisy, _guard: Noisy) -> Result<usize> {
        let _local = Noisy("local", kept.1.clone());
        drop(given);
        flaky.call().await
    }

    let log = Log::default();
    let noisy = |name| Noisy(name, log.clone());
    hold(Flaky::failing(1), noisy("_"), noisy("kept"), noisy("given"), noisy("guard")).await.unwrap();
    assert_eq!(*log.lock().unwrap(), ["given", "local", "given", "local", "guard", "given", "kept", "_"]);
}

#[tokio::test(start_paused = true)]
async fn a_lock_is_free_during_the_wait() {
    #[retry(network)]
    async fn locked(flaky: &Flaky, lock: Arc<tokio::sync::Mutex<()>>) -> Result<usize> {
        let _guard = lock.lock().await;
        flaky.call().await
    }

    let (flaky, lock) = (Flaky::failing(1), Arc::new(tokio::sync::Mutex::new(())));
    let call = tokio::spawn(locked(flaky, lock.clone()));
    tokio::time::sleep(secs(1)).await;
    assert_eq!((flaky.calls(), lock.try_lock().is_ok()), (1, true));
    assert_eq!(call.await.unwrap().unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn types_that_hide_that_they_are_not_sync_stay_send() {
    struct Connection(Cell<usize>);
    struct Sink<'a>(&'a mut Vec<u8>);

    trait Job: Send {
        fn size(&self) -> usize;
    }

    impl Job for Connection {
        fn size(&self) -> usize {
            self.0.get()
        }
    }

    #[retry(network)]
    async fn read(
        flaky: &Flaky,
        plain: Connection,
        boxed: Box<dyn Job>,
        any: impl Job,
        sink: Sink<'_>,
    ) -> Result<usize> {
        sink.0.push(0);
        let sum = plain.0.get() + boxed.size() + any.size() + sink.0.len();
        flaky.call().await.map(|_| sum)
    }

    let one = || Connection(Cell::new(1));
    recovers!(|flaky| read(flaky, one(), Box::new(one()), one(), Sink(&mut Vec::new())), 6);
}

#[tokio::test(start_paused = true)]
async fn a_hook_changes_what_the_next_attempt_is_given() {
    #[retry(network, on_retry = |_, _| token.push('!'))]
    async fn call(flaky: &Flaky, mut token: String) -> Result<String> {
        send(flaky, token).await
    }

    recovers!(|flaky| call(flaky, "token".into()), "token!!");
}
