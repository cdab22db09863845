use std::error::Error;
use std::fmt::{Debug, Display};
use std::io::{self, Result};
use std::rc::Rc;

use retry_runtime::{Transient, retry};
use retry_tests::{Flaky, recovers};

#[tokio::test(start_paused = true)]
async fn generics_lifetimes_and_const_generics() {
    #[retry(network)]
    async fn generic<'a, T, const N: usize>(flaky: &Flaky, items: &'a [T; N]) -> Result<&'a T>
    where
        T: Sync,
    {
        flaky.call().await?;
        Ok(&items[N - 1])
    }

    #[retry(network)]
    async fn generic_error<E: Transient + From<io::Error>>(flaky: &Flaky) -> std::result::Result<usize, E> {
        Ok(flaky.call().await?)
    }

    #[retry(network)]
    async fn higher_ranked<F, Fut>(attempt: F) -> Result<usize>
    where
        F: for<'a> Fn(&'a str) -> Fut,
        Fut: std::future::Future<Output = Result<usize>>,
    {
        attempt("text").await
    }

    #[retry(network)]
    async fn async_closure(attempt: impl AsyncFn() -> Result<usize>) -> Result<usize> {
        attempt().await
    }

    recovers!(|flaky| generic(flaky, &[1, 2]), &2);
    recovers!(|flaky| generic_error::<io::Error>(flaky), 3);
    recovers!(|flaky| higher_ranked(|_| flaky.call()), 3);
    recovers!(local, |flaky| async_closure(async || flaky.call().await), 3);
}

#[tokio::test(start_paused = true)]
async fn impl_trait_in_and_out() {
    #[retry(network)]
    async fn text(flaky: &Flaky, name: impl AsRef<str>) -> Result<impl PartialEq<&'static str> + Debug> {
        flaky.call().await?;
        Ok(name.as_ref().to_owned())
    }

    #[retry(network, on = io::Error)]
    async fn opaque_error(flaky: &Flaky) -> std::result::Result<usize, impl Error> {
        flaky.call().await
    }

    #[retry(network)]
    async fn closure(flaky: &'static Flaky) -> Result<impl Fn(usize) -> usize> {
        let calls = flaky.call().await?;
        Ok(move |more| calls + more)
    }

    recovers!(|flaky| text(flaky, "name"), "name");
    recovers!(|flaky| opaque_error(flaky), 3);
    assert_eq!(closure(Flaky::failing(2)).await.unwrap()(1), 4);
}

#[tokio::test(start_paused = true)]
async fn pattern_and_cfg_parameters() {
    struct Json<T>(T);
    struct Point {
        x: usize,
        label: String,
    }

    #[retry(network)]
    async fn patterns(
        flaky: &Flaky,
        (a, mut b): (String, Vec<u8>),
        Json(body): Json<String>,
        Point { x, label }: Point,
        &[first, ..]: &[usize; 2],
        _: u8,
    ) -> Result<String> {
        b.push(0);
        flaky.call().await?;
        Ok(a + &body.into_boxed_str() + &format!("{}{x}{label}{first}", b.len()))
    }

    #[retry(network)]
    async fn through_reference(flaky: &Flaky, (count, _): &mut (usize, u8)) -> Result<usize> {
        *count += 1;
        flaky.call().await.map(|_| *count)
    }

    #[retry(network)]
    async fn conditional(
        flaky: &Flaky,
        #[cfg(any())] mut name: Missing,
        #[cfg(test)] name: String,
        #[cfg(any())] out: &mut u8,
    ) -> Result<String> {
        flaky.call().await?;
        #[cfg(any())]
        drop(out);
        Ok(name)
    }

    let point = || Point { x: 4, label: "p".into() };
    recovers!(|flaky| patterns(flaky, ("a".into(), vec![]), Json("j".into()), point(), &[7, 8], 0), "aj14p7");
    recovers!(|flaky| through_reference(flaky, &mut (0, 0)), 3);
    recovers!(|flaky| conditional(flaky, "name".into()), "name");
}

#[tokio::test(start_paused = true)]
async fn aliases_and_trait_objects() {
    type Fixed = Result<usize>;
    type Boxed<T, E = Box<dyn Error>> = std::result::Result<T, E>;

    #[retry(network)]
    async fn fixed(flaky: &Flaky) -> Fixed {
        flaky.call().await
    }

    #[retry(network, on = io::Error)]
    async fn boxed_error(flaky: &Flaky) -> Boxed<usize> {
        Ok(flaky.call().await?)
    }

    #[retry(network)]
    async fn coerced(flaky: &Flaky) -> Result<Box<dyn Display + Send>> {
        if flaky.call().await? > 3 {
            return Ok(Box::new("late"));
        }
        Ok(Box::new(3))
    }

    recovers!(|flaky| fixed(flaky), 3);
    recovers!(|flaky| boxed_error(flaky), 3);
    assert_eq!(tokio::spawn(coerced(Flaky::failing(2))).await.unwrap().unwrap().to_string(), "3");
}

#[tokio::test(start_paused = true)]
async fn errors_that_borrow_or_have_no_traits() {
    struct Opaque;

    #[derive(Debug, thiserror::Error)]
    enum Parse<'a> {
        #[error("busy at {0}")]
        Busy(&'a str),
        #[error("I/O")]
        Io(#[from] io::Error),
    }

    #[derive(Debug, thiserror::Error)]
    enum Wrapped<E> {
        #[error("inner")]
        Inner(#[source] E),
    }

    #[retry(network, on = _)]
    async fn opaque(flaky: &Flaky) -> std::result::Result<usize, Opaque> {
        flaky.count().map_err(|_| Opaque)
    }

    #[retry(network, on = Parse::Busy | cause(io::Error))]
    async fn borrowing<'a>(flaky: &Flaky, text: &'a str) -> std::result::Result<usize, Parse<'a>> {
        flaky.step().map_err(|error| if flaky.calls() == 1 { Parse::Busy(text) } else { error.into() })
    }

    #[retry(network, on = Wrapped::Inner)]
    async fn generic<E: Debug>(
        attempt: impl Fn() -> std::result::Result<usize, E>,
    ) -> std::result::Result<usize, Wrapped<E>> {
        attempt().map_err(Wrapped::Inner)
    }

    assert_eq!(opaque(Flaky::failing(2)).await.ok(), Some(3));
    recovers!(|flaky| borrowing(flaky, &String::from("text")), 3);
    recovers!(|flaky| generic(|| flaky.count()), 3);
}

#[tokio::test(start_paused = true)]
async fn a_future_that_is_not_send() {
    #[retry(network)]
    async fn local(flaky: &Flaky, shared: Rc<usize>) -> Result<Rc<usize>> {
        flaky.call().await?;
        Ok(shared)
    }

    recovers!(local, |flaky| local(flaky, Rc::new(1)), Rc::new(1));
}

#[tokio::test(start_paused = true)]
async fn recursion() {
    #[retry(network, inner_retries = false)]
    async fn descend(flaky: &Flaky, depth: usize) -> Result<usize> {
        if depth == 0 { flaky.call().await } else { Box::pin(descend(flaky, depth - 1)).await }
    }

    recovers!(local, |flaky| descend(flaky, 3), 3);
}

#[tokio::test(start_paused = true)]
async fn qualifiers_and_attributes() {
    #[retry(network)]
    async unsafe fn read(flaky: &Flaky, value: &usize) -> Result<usize> {
        flaky.call().await?;
        // SAFETY: it comes from a reference.
        Ok(unsafe { std::ptr::read(value) })
    }

    #[inline]
    #[retry(network)]
    #[cfg(test)]
    async fn r#type(flaky: &Flaky, r#in: String, unused: u8) -> Result<String> {
        //! Inner docs.
        #![allow(unused_variables)]
        flaky.call().await?;
        Ok(r#in)
    }

    // SAFETY: it has no requirement.
    recovers!(|flaky| unsafe { read(flaky, &9) }, 9);
    recovers!(|flaky| r#type(flaky, "in".into(), 0), "in");
}

#[test]
fn blocking() {
    struct Reader(usize);

    impl Reader {
        #[retry(fixed(1ms), foreground, blocking)]
        fn read<'a>(&mut self, flaky: &Flaky, prefix: String, text: &'a str) -> Result<(String, &'a str)> {
            self.0 += 1;
            flaky.step()?;
            Ok((prefix, text))
        }
    }

    let (mut reader, flaky) = (Reader(0), Flaky::failing(2));
    assert_eq!(reader.read(flaky, "a".into(), "b").unwrap(), ("a".into(), "b"));
    assert_eq!(reader.0, 3);
    assert!(flaky.gaps().iter().all(|gap| gap.as_millis() >= 1));
}
