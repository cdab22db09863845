// What the generated functions work on. It is included in the programs, not in the test.

use std::cell::{Cell, RefCell};
use std::future::Future;
use std::task::{Context, Poll, Waker};

thread_local! {
    static LOG: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    static FAILURES: Cell<u32> = const { Cell::new(0) };
}

/// Logs `verb path detail`, where the path starts with the name of an argument.
pub fn log(verb: &str, path: &str, detail: impl std::fmt::Display) {
    LOG.with_borrow_mut(|log| log.push(format!("{verb} {path} {detail}")));
}

/// It is not `Sync`, and tells of all that happens to it.
#[derive(Debug)]
pub struct Leaf {
    path: String,
    count: u32,
    hits: Cell<u32>,
}

pub fn leaf(path: &str) -> Leaf {
    Leaf { path: path.into(), count: 0, hits: Cell::new(0) }
}

impl Clone for Leaf {
    fn clone(&self) -> Self {
        log("clone", &self.path, "");
        Self { path: self.path.clone(), count: self.count, hits: self.hits.clone() }
    }
}

impl Drop for Leaf {
    fn drop(&mut self) {
        log("drop", &self.path, "");
    }
}

impl Leaf {
    pub fn show(&self) {
        log("see", &self.path, self.count);
        log("hits", &self.path, self.hits.get());
    }
    pub fn bump(&mut self) {
        self.count += 1;
    }
    pub fn hit(&self) {
        self.hits.set(self.hits.get() + 1);
    }
    pub fn expect(&mut self, _: &str) {
        self.bump();
    }
    pub fn unwrap_shared(&self) {
        self.hit();
    }
    pub fn unwrap_owned(self, _: u8) {
        self.show();
    }
    pub fn into_count(self) -> u32 {
        self.count
    }
    pub fn finish(self) {
        self.show();
    }
}

#[derive(Clone, Debug)]
pub enum State {
    Open { id: u32, inner: Leaf },
    Closed,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub id: u32,
    pub leaf: Leaf,
    pub boxed: Box<Leaf>,
    pub spare: Option<Leaf>,
    pub state: State,
}

pub fn item(name: &str) -> Item {
    let leaf = |field| leaf(&format!("{name}.{field}"));
    let state = State::Open { id: 2, inner: leaf("state") };
    Item { id: 1, leaf: leaf("leaf"), boxed: leaf("boxed").into(), spare: Some(leaf("spare")), state }
}

impl Item {
    pub fn show(&self) {
        self.leaf.show();
        self.boxed.show();
        if let State::Open { inner, .. } = &self.state {
            inner.show();
        }
    }
    pub fn close(self) {
        self.show();
    }
}

pub struct Wrap<T>(pub T);

pub struct Named {
    pub first: Item,
    pub other: Leaf,
}

pub trait Kind {
    fn kind(&self) -> &'static str {
        std::any::type_name::<Self>()
    }
}

impl<T> Kind for T {}

pub fn say(what: impl std::fmt::Display) {
    log("say", "body", what);
}

pub fn eat<T>(_: T) {
    say("eaten");
}

#[derive(Debug)]
pub struct Failure;

/// Ends each body.
pub fn outcome() -> Result<u32, Failure> {
    log("end", "body", "");
    let left = FAILURES.get();
    FAILURES.set(left.saturating_sub(1));
    if left == 0 { Ok(7) } else { Err(Failure) }
}

pub async fn pause<T>(_: T) {}

pub fn send<F: Send>(future: F) -> F {
    future
}

pub fn block_on<F: Future>(future: F) -> F::Output {
    match std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("nothing here waits"),
    }
}

/// Prints a line for a call that succeeds at once, and one for a call that fails twice first.
pub fn run(case: usize, call: fn() -> Result<u32, Failure>) {
    for failures in [0, 2] {
        FAILURES.set(failures);
        log("result", "body", call().is_ok());
        println!("{case}|{}", LOG.take().join("|"));
    }
}
