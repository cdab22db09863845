//! Advice about what each attempt does with the arguments.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::pin::Pin;
use std::sync::mpsc::{Sender, channel};

use retry_runtime::retry;

struct Body(Vec<u8>);

#[derive(Clone)]
struct Lexer(usize);

impl Lexer {
    fn finish(self) {}
}

#[derive(Clone)]
struct Job {
    done: Sender<()>,
}

struct Pending {
    done: Option<Sender<()>>,
}

struct Upload<'a> {
    lexer: Lexer,
    log: &'a mut Vec<u8>,
}

impl Upload<'_> {
    async fn abort(self) -> io::Result<()> {
        Ok(())
    }
}

struct Writer<'a> {
    log: &'a mut [u8],
}

// message: this would hide the parameter `name`; give the context another name
// advice: give the context another name
#[retry(network, context = cx)]
async fn other_name(name: String) -> io::Result<(usize, u32)> {
    Ok((name.len(), cx.attempt()))
}

// message: `nme` is not a parameter of this function; name one, or remove it
// advice: name one
#[retry(network, clone(name))]
async fn named(name: String) -> io::Result<usize> {
    Ok(name.len())
}

// advice: remove it
mended! { network }

// message: `clone` takes the names of parameters; write `clone(request)`
// advice: write `clone(request)`
#[retry(network, clone(request))]
async fn cloned(request: String) -> io::Result<String> {
    Ok(request)
}

// message: `keep` takes the names of parameters; write `keep(buffer)`
// advice: write `keep(buffer)`
#[retry(network, keep(buffer))]
async fn kept(mut buffer: Vec<u8>) -> io::Result<()> {
    buffer.push(1);
    Ok(())
}

// message: `self` and `&mut` parameters are never cloned; clone the value in the body instead
// advice: clone the value in the body instead
#[retry(network)]
async fn in_the_body(out: &mut String) -> io::Result<String> {
    Ok(out.clone())
}

// message: `both` is in both `clone` and `keep`; remove one
// advice: remove one
#[retry(network, clone(one), keep(other))]
async fn one_each(one: u8, other: u8) -> io::Result<u8> {
    Ok(one + other)
}

// message: make the type `Clone`, or make the value in the body, as by opening a file from its path
// advice: make the type `Clone`
#[retry(network)]
async fn given(lexer: Lexer) -> io::Result<Lexer> {
    Ok(lexer)
}

// advice: make the value in the body, as by opening a file from its path
#[retry(network)]
async fn opened(path: &Path) -> io::Result<File> {
    File::open(path)
}

// message: or, if the body does not give it away, share it with `keep(…)` or a reference. Changes then carry
//   over, so rewind a file or a reader at the start of the body
// advice: share it with `keep(…)`
#[retry(network, keep(body))]
async fn changed(mut body: Body) -> io::Result<()> {
    body.0.push(1);
    Ok(())
}

// advice: a reference
#[retry(network)]
async fn by_reference(file: &Body) -> io::Result<&Body> {
    Ok(file)
}

// advice: rewind a file or a reader at the start of the body
#[retry(network, keep(file))]
async fn rewound(mut file: File) -> io::Result<usize> {
    file.rewind()?;
    file.read(&mut [0; 8])
}

// message: if the body takes only a part of it, clone that part there, and name the argument in `keep(…)`
// advice: clone that part there, and name the argument in `keep(…)`
#[retry(network, keep(body))]
async fn part(body: Body) -> io::Result<Vec<u8>> {
    Ok(body.0.clone())
}

// message: for a field that is a `&mut`, write `&mut *owner.field`
// advice: write `&mut *owner.field`
impl Upload<'_> {
    #[retry(network)]
    async fn write(mut self) -> io::Result<usize> {
        Ok(Writer { log: &mut *self.log }.log.len())
    }
}

// message: take `&self` or `&mut self`; or, if the type is `Clone`, write `self.clone()` where the body gives
//   it away
// advice: write `self.clone()` where the body gives it away
impl Lexer {
    #[retry(network)]
    async fn send(self) -> io::Result<Self> {
        Ok(self.clone())
    }
}

// advice: take `&self` or `&mut self`
impl Body {
    #[retry(network)]
    async fn lend(&self) -> io::Result<&Self> {
        Ok(self)
    }

    #[retry(network)]
    async fn clear(&mut self) -> io::Result<()> {
        self.0.clear();
        Ok(())
    }
}

// message: the next attempt needs this argument as the caller passed it. To give it away, name it in
//   `clone(…)`. To change it, declare it `mut`, and name it in `keep(…)` if it is not `Clone`.
// advice: name it in `clone(…)`
#[retry(network, clone(lexer))]
async fn finish(lexer: Lexer) -> io::Result<()> {
    lexer.finish();
    Ok(())
}

// advice: declare it `mut`
#[retry(network)]
async fn advance(mut lexer: Lexer) -> io::Result<usize> {
    lexer.0 += 1;
    Ok(lexer.0)
}

// message: the body gives away a value that the next attempt needs. Write `.clone()` there, or name the
//   argument in `clone(…)` if it is not `self`. If it is not `Clone`, let what takes it borrow it.
// advice: Write `.clone()` there
impl Upload<'_> {
    #[retry(network)]
    async fn unwrap(self) -> io::Result<Box<Lexer>> {
        Ok(self.lexer.clone().into())
    }
}

#[retry(network)]
async fn finish_a_clone(lexer: Lexer) -> io::Result<()> {
    lexer.clone().finish();
    Ok(())
}

// advice: name the argument in `clone(…)`
#[retry(network, clone(lexer))]
async fn finish_each(lexer: Lexer) -> io::Result<()> {
    lexer.finish();
    Ok(())
}

// message: the result borrows mutably from an argument, which no loop allows. Return an owned value, or retry
//   the function that uses the borrow instead.
// advice: Return an owned value
#[retry(network)]
async fn first(list: &mut Vec<u8>) -> io::Result<u8> {
    list.push(1);
    Ok(list[0])
}

// advice: retry the function that uses the borrow instead
#[retry(network)]
async fn uses(list: &mut Vec<u8>) -> io::Result<String> {
    Ok(borrows(list).await?.to_string())
}

async fn borrows(list: &mut Vec<u8>) -> io::Result<&u8> {
    list.push(1);
    Ok(&list[0])
}

// message: the next attempt needs the arguments that this one had. If the body gives a value away, write
//   `.clone()` there. If the result borrows one mutably, retry the function that uses the borrow instead.
// advice: write `.clone()` there
// advice: retry the function that uses the borrow instead
#[retry(network)]
async fn both(list: &mut Vec<u8>, lexer: Lexer) -> io::Result<String> {
    lexer.clone().finish();
    Ok(borrows(list).await?.to_string())
}

// message: this drops only one attempt's clone, while the original lives until the call ends, so a channel
//   would stay open; make the value inside the body, take it from a `&mut Option`, or write `clone({})` if it
//   is `Clone` and that does no harm
// advice: make the value inside the body
#[retry(local_io)]
async fn made_inside() -> io::Result<()> {
    let (sender, _receiver) = channel::<()>();
    drop(sender);
    Ok(())
}

// advice: take it from a `&mut Option`
#[retry(local_io)]
async fn taken(sender: &mut Option<Sender<()>>) -> io::Result<()> {
    drop(sender.take());
    Ok(())
}

// advice: write `clone({})`
#[retry(local_io, clone(sender, job, optional))]
async fn dropped(sender: Sender<()>, job: Job, mut optional: Option<Sender<()>>) -> io::Result<()> {
    drop((sender, 1));
    drop(job.done);
    drop(optional.take());
    Ok(())
}

// message: this drops only one attempt's clone, while the original lives until the call ends, so a channel
//   would stay open; drop it outside this function, or take `&mut self` and `take` it from an `Option`
// advice: drop it outside this function
impl Job {
    #[retry(local_io)]
    async fn work(&self) -> io::Result<()> {
        Ok(())
    }

    async fn close(self) -> io::Result<()> {
        self.work().await?;
        drop(self.done);
        Ok(())
    }
}

// advice: take `&mut self` and `take` it from an `Option`
impl Pending {
    #[retry(local_io)]
    async fn close(&mut self) -> io::Result<()> {
        drop(self.done.take());
        Ok(())
    }
}

// message: `{}` is a reader, and a second attempt would go on from where the first left it; rewind it at the
//   start of the body if you need to, and write `keep({})`
// advice: rewind it at the start of the body if you need to, and write `keep({})`
#[retry(local_io, keep(file))]
async fn concrete(file: &mut File) -> io::Result<usize> {
    file.rewind()?;
    file.read(&mut [0; 8])
}

#[retry(local_io, blocking, keep(input))]
fn optional(input: Option<&mut impl Read>) -> io::Result<usize> {
    input.map_or(Ok(0), |input| input.read(&mut [0; 8]))
}

#[retry(local_io, keep(input))]
async fn pinned(input: Pin<&mut tokio::io::Empty>) -> io::Result<usize> {
    Ok(size_of_val(&input))
}

#[retry(local_io, blocking, keep(input))]
fn aliased(input: Input<'_>) -> io::Result<usize> {
    input.read(&mut [0; 8])
}

type Input<'a> = &'a mut dyn Read;

#[retry(local_io, blocking, keep(file))]
fn shared(mut file: &File, mut bytes: &[u8]) -> io::Result<usize> {
    Ok(file.read(&mut [0; 8])? + bytes.read(&mut [0; 8])?)
}

// message: the next attempt needs this argument as the caller passed it. To give it away, name it in
//   `clone(…)`. To change it, declare it `mut`, and name it in `keep(…)` if it is not `Clone`.
// advice: declare it `mut`, and name it in `keep(…)`
#[retry(network, keep(body))]
async fn push(mut body: Body) -> io::Result<()> {
    body.0.push(1);
    Ok(())
}
