//! Bodies that take only a part of an argument.

use std::cell::Cell;
use std::io::Result;
use std::sync::Arc;

use retry_runtime::retry;
use retry_tests::{Flaky, recovers};

/// Not `Clone`, so a function that takes one shows by compiling that it is not cloned.
struct Request {
    id: usize,
    text: String,
    _unique: Unique,
}

struct Unique;

fn request() -> Request {
    Request { id: 1, text: "text".into(), _unique: Unique }
}

#[tokio::test(start_paused = true)]
async fn a_plain_field_is_cloned_alone_and_keep_shares_what_is_only_read() {
    #[retry(network)]
    async fn by_field(flaky: &Flaky, request: Request) -> Result<(usize, String)> {
        let (id, text) = (request.id, request.text);
        flaky.call().await.map(|_| (id, text))
    }

    #[retry(network, keep(request))]
    async fn by_pattern(flaky: &Flaky, request: Request) -> Result<usize> {
        let Request { id, .. } = request;
        flaky.call().await.map(move |calls| calls + id + request.id)
    }

    recovers!(|flaky| by_field(flaky, request()), (1, "text".into()));
    recovers!(|flaky| by_pattern(flaky, request()), 5);
}

#[tokio::test(start_paused = true)]
async fn a_pattern_a_closure_or_a_method_call_gets_a_clone_of_the_whole() {
    #[derive(Clone)]
    struct Builder {
        id: usize,
        text: String,
    }

    impl Builder {
        fn finish(self) -> String {
            self.text
        }
    }

    #[retry(network)]
    async fn build(flaky: &Flaky, builder: Builder) -> Result<(usize, String)> {
        let Builder { id, .. } = builder;
        let text = builder.finish();
        flaky.call().await.map(|_| (id, text))
    }

    #[retry(network)]
    async fn spawn(flaky: &Flaky, builder: Builder) -> Result<(usize, String)> {
        let Builder { id, .. } = builder;
        let text = tokio::spawn(async { builder.text }).await?;
        flaky.call().await.map(|_| (id, text))
    }

    #[retry(network)]
    async fn infer(flaky: &Flaky, builder: Builder) -> Result<usize> {
        fn apply<T>(function: impl Fn(T) -> usize, value: T) -> usize {
            function(value)
        }
        flaky.call().await?;
        Ok(apply(move |text| text.len() + builder.id, "text"))
    }

    #[retry(network)]
    async fn convert(flaky: &Flaky, builder: Builder) -> Result<Vec<u8>> {
        let bytes = builder.text.into_bytes();
        flaky.call().await.map(|_| bytes)
    }

    recovers!(|flaky| convert(flaky, Builder { id: 1, text: "text".into() }), b"text");
    recovers!(|flaky| spawn(flaky, Builder { id: 1, text: "text".into() }), (1, "text".into()));
    recovers!(|flaky| infer(flaky, Builder { id: 1, text: "text".into() }), 5);
    recovers!(|flaky| build(flaky, Builder { id: 1, text: "text".into() }), (1, "text".into()));
}

#[tokio::test(start_paused = true)]
async fn a_move_closure_keeps_a_pointer_alive() {
    type Shared = Arc<Request>;

    #[retry(network)]
    async fn reader(flaky: &Flaky, request: Shared) -> Result<Box<dyn Fn() -> usize>> {
        flaky.call().await?;
        Ok(Box::new(move || request.id + 1))
    }

    let request = Arc::new(request());
    let read = reader(Flaky::failing(2), request.clone()).await.unwrap();
    assert_eq!((read(), Arc::strong_count(&request)), (2, 2));
}

#[derive(Clone)]
struct Lexer(Cell<usize>);

impl Lexer {
    fn expect(&mut self, _: char) {
        *self.0.get_mut() += 1;
    }

    fn unwrap_next(&self) {
        self.0.set(self.0.get() + 10);
    }

    fn unwrap(self) -> usize {
        self.0.get()
    }
}

struct Limits {
    most: Option<usize>,
}

struct Session {
    lexer: Lexer,
    state: (usize, Vec<usize>),
    token: Option<String>,
    limits: Arc<Limits>,
}

impl Session {
    #[retry(network)]
    async fn parse(mut self, flaky: &Flaky) -> Result<(usize, Vec<usize>, String)> {
        self.lexer.expect('(');
        self.lexer.unwrap_next();
        let (id, ref mut log) = self.state;
        log.push(id + self.limits.most.unwrap());
        flaky.call().await?;
        Ok((self.lexer.clone().unwrap(), self.state.1, self.token.clone().expect("it is set")))
    }
}

#[tokio::test(start_paused = true)]
async fn writes_through_self_reach_the_field_itself() {
    let session = || Session {
        lexer: Lexer(Cell::new(0)),
        state: (7, Vec::new()),
        token: Some("token".into()),
        limits: Arc::new(Limits { most: Some(1) }),
    };
    recovers!(|flaky| session().parse(flaky), (33, vec![8; 3], "token".into()));
}

#[tokio::test(start_paused = true)]
async fn a_field_is_coerced_after_it_is_cloned() {
    struct Borrowed<'a>(&'a String);

    #[retry(network)]
    async fn length(flaky: &Flaky, text: Borrowed<'_>) -> Result<usize> {
        flaky.call().await.map(|_| str::len(text.0))
    }

    recovers!(|flaky| length(flaky, Borrowed(&"text".into())), 4);
}

#[tokio::test(start_paused = true)]
async fn a_generic_that_is_only_borrowed_needs_no_sync() {
    struct Name(Cell<&'static str>);

    impl AsRef<str> for Name {
        fn as_ref(&self) -> &str {
            self.0.get()
        }
    }

    #[retry(network)]
    async fn info<T: AsRef<str>>(flaky: &Flaky, name: T) -> Result<usize> {
        let length = T::as_ref(&name).len();
        flaky.call().await.map(|_| length)
    }

    recovers!(|flaky| info(flaky, Name(Cell::new("name"))), 4);
}

#[tokio::test(start_paused = true)]
async fn an_option_may_hold_an_argument_that_is_cloned() {
    async fn never<T>(_: T) {
        std::future::pending().await
    }

    #[retry(network, cancel = never((&list, &count)))]
    async fn push(flaky: &Flaky, mut list: Vec<u8>, mut count: usize) -> Result<usize> {
        list.push(0);
        count += 1;
        flaky.call().await.map(|_| list.len() + count)
    }

    recovers!(|flaky| push(flaky, Vec::new(), 0), 2);
}

#[tokio::test(start_paused = true)]
async fn inside_another_annotated_function() {
    #[retry(network)]
    async fn outer(flaky: &Flaky, request: Request) -> Result<usize> {
        #[retry(network, max_attempts = 2, keep(request, limits))]
        async fn inner(flaky: &Flaky, request: Request, limits: Limits) -> Result<usize> {
            flaky.call().await.map(move |calls| calls + request.id).map(|sum| sum + limits.most.unwrap())
        }
        inner(flaky, self::request(), Limits { most: Some(request.id) }).await
    }

    recovers!(|flaky| outer(flaky, request()), 5);
}
