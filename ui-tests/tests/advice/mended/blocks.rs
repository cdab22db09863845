//! Advice about `retrying!`.

use std::io::Result;

use retry_runtime::retrying;

async fn fetch() -> Result<()> {
    Ok(())
}

async fn mended() -> Result<()> {
    // message: `retrying!` takes options, and then a closure with no parameters; write `retrying!(network, async || fetch().await)`
    // advice: `retrying!(network, async || fetch().await)`
    retrying!(network, async || fetch().await).await?;

    // message: `retrying!` needs an async closure; write `async || …`, or add `blocking` to sleep the thread between attempts
    // advice: write `async || …`
    retrying!(network, async || fetch().await).await?;
    // advice: add `blocking`
    retrying!(network, blocking, || std::fs::remove_file("lock"))?;

    // message: put `async` before the bars, as in `async || { … }`
    // advice: `async || { … }`
    retrying!(network, async || { fetch().await }).await?;

    // message: `blocking` would put the executor's thread to sleep in an async block; remove it
    // advice: remove it
    retrying!(network, async || fetch().await).await?;

    // message: a block has no docs; remove `doc`
    // advice: remove `doc`
    retrying!(network, async || fetch().await).await?;

    // message: the closure has no body; write the work to repeat after its bars
    // advice: write the work to repeat after its bars
    retrying!(network, async || fetch().await).await
}

// message: the compiler cannot tell the type of this block's error. Name the result after the bars, as in
//   `async || -> io::Result<T> { … }`.
// advice: Name the result after the bars
async fn typed() -> Result<()> {
    retrying!(network, async || -> Result<()> {
        fetch().await?;
        Ok(())
    })
    .await
}
