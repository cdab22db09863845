//! `retrying!`, in the places where code has a closure or a loop.

use std::io::{self, ErrorKind, Result};
use std::rc::Rc;

use retry_runtime::{Policy, retrying};
use retry_tests::{Flaky, recovers, secs};

struct Connection {
    flaky: &'static Flaky,
    sent: Vec<u32>,
    policy: Policy,
}

impl Connection {
    fn new(flaky: &'static Flaky) -> Self {
        Self { flaky, sent: Vec::new(), policy: Policy::local_io().build() }
    }

    async fn send(&mut self, page: u32) -> Result<u32> {
        self.sent.push(page);
        self.flaky.call().await.map(|_| page)
    }

    async fn reopen(&mut self) -> Result<()> {
        self.sent.push(0);
        Ok(())
    }

    async fn pages(&mut self) -> Result<Vec<u32>> {
        for page in 1..=3 {
            retrying!(policy = self.policy, on_retry = |_, _| self.sent.push(9), async || self
                .send(page)
                .await)
            .await?;
        }
        Ok(self.sent.clone())
    }
}

#[tokio::test(start_paused = true)]
async fn the_block_and_its_options_borrow_mutably_and_the_future_is_send() {
    async fn mend(connection: &mut Connection) -> Result<Vec<u32>> {
        retrying!(local_io, recover(on = ErrorKind::TimedOut, with = connection.reopen()), async || {
            connection.send(1).await
        })
        .await?;
        Ok(connection.sent.clone())
    }

    let pages = tokio::spawn(async { Connection::new(Flaky::failing(2)).pages().await });
    assert_eq!(pages.await.unwrap().unwrap(), [1, 9, 1, 9, 1, 2, 3]);
    recovers!(|flaky| mend(&mut Connection::new(flaky)), [1, 0, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_question_mark_and_return_end_the_attempt_and_not_the_function() {
    async fn double(flaky: &Flaky) -> Result<String> {
        let number = retrying!(local_io, async || -> Result<usize> {
            let number = flaky.call().await?;
            if number > 0 {
                return Ok(number * 2);
            }
            Ok(0)
        });
        Ok(format!("{}", number.await?))
    }

    recovers!(|flaky| double(flaky), "6");
}

#[tokio::test(start_paused = true)]
async fn a_block_that_moves_can_be_spawned_and_clones_what_it_is_told_to() {
    async fn take(flaky: &Flaky, text: String) -> Result<String> {
        flaky.call().await.map(|_| text)
    }

    let (flaky, text) = (Flaky::failing(2), String::from("once"));
    let task = tokio::spawn(retrying!(local_io, clone(text), async move || take(flaky, text).await));
    assert_eq!((task.await.unwrap().unwrap(), flaky.gaps()), ("once".into(), vec![secs(10), secs(20)]));
}

#[tokio::test(start_paused = true)]
async fn it_takes_generics_and_values_that_are_not_send() {
    async fn any<T, E: retry_runtime::Transient>(
        mut work: impl FnMut() -> std::result::Result<T, E>,
    ) -> Option<T> {
        retrying!(local_io, async || work()).await.ok()
    }

    async fn at_most<const N: u32>(flaky: &Flaky) -> Result<Rc<usize>> {
        retrying!(fixed(10s), max_attempts = N, async || flaky.call().await.map(Rc::new)).await
    }

    let flaky = Flaky::failing(2);
    assert_eq!(any(|| flaky.step()).await, Some(3));
    recovers!(local, |flaky| at_most::<3>(flaky), Rc::new(3));
    assert!(at_most::<2>(Flaky::failing(2)).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn blocks_nest_and_come_from_macros() {
    macro_rules! patiently {
        ($work:expr) => {
            retrying!(local_io, async || $work.await)
        };
    }

    let flaky = Flaky::down();
    retrying!(local_io, async || patiently!(flaky.call()).await).await.unwrap_err();
    assert_eq!(flaky.calls(), 9);
    retrying!(local_io, inner_retries = false, async || patiently!(flaky.call()).await).await.unwrap_err();
    assert_eq!(flaky.calls(), 12);
}

#[test]
fn with_blocking_it_gives_the_result() {
    let (flaky, mut seen) = (Flaky::failing(2), Vec::new());
    let result = retrying!(fixed(1ms), foreground, blocking, || -> io::Result<usize> {
        seen.push(flaky.calls());
        Ok(flaky.step()? + 1)
    });
    assert_eq!((result.unwrap(), seen), (4, vec![0, 1, 2]));
}

#[tokio::test(start_paused = true)]
async fn a_reader_needs_no_keep_if_each_attempt_has_its_own() {
    use std::io::{Cursor, Read, Seek};

    async fn upload(flaky: &Flaky, reader: &mut impl Read) -> Result<String> {
        let text = io::read_to_string(reader)?;
        flaky.step().map(|_| text)
    }

    let (mut shared, flaky) = (Cursor::new("text"), Flaky::failing(1));
    let rewound = retrying!(local_io, keep(shared), async || {
        shared.rewind()?;
        upload(flaky, &mut shared).await
    });
    assert_eq!(rewound.await.unwrap(), "text");

    let (reader, flaky) = (Cursor::new("text"), Flaky::failing(1));
    let cloned = retrying!(local_io, clone(reader), async || upload(flaky, &mut reader).await);
    assert_eq!(cloned.await.unwrap(), "text");

    // The type of `body` is known only from the block, and those of `count` and `seen` only after it.
    let (body, flaky) = ("text".parse().unwrap(), Flaky::failing(1));
    let (mut count, mut seen) = (1, Vec::new());
    let opened = retrying!(local_io, async || {
        let mut file = Cursor::new(String::clone(&body));
        _ = (std::mem::take(&mut count), std::mem::take(&mut seen));
        upload(flaky, &mut file).await
    });
    assert_eq!((opened.await.unwrap().as_str(), count, seen), ("text", 0_u8, Vec::<u8>::new()));
}

#[test]
#[forbid(unreachable_code)]
fn what_only_looks_like_a_reader_needs_no_keep() {
    use std::fs::remove_file;

    let (paths, mut seen) = (Vec::<String>::new(), vec![1]);
    let removed = retrying!(local_io, blocking, || {
        #[cfg(any())]
        std::mem::take(&mut missing);
        paths.iter().try_for_each(remove_file)
    });
    let taken = retrying!(local_io, blocking, || {
        paths.iter().try_for_each(remove_file).map(|()| std::mem::take(&mut seen))
    });
    assert_eq!(removed.and(taken).unwrap(), [1]);
}
