//! `retryctl`, an operator's command for the durable work of `retry-runtime`.
#![forbid(unsafe_code)]

mod arguments;
mod change;
mod error;
mod explain;
mod find;
mod inspect;
mod output;
mod state;
mod text;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use retry_runtime::durable::Store;

use crate::arguments::{Arguments, Command, StoreCommand};
use crate::error::Error;
use crate::output::Output;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let ended = match Arguments::try_parse() {
        Ok(arguments) => run(arguments).await,
        Err(mistake) if mistake.use_stderr() => Err(Error::Arguments(mistake)),
        Err(help) => help.print().map_err(Error::Output),
    };
    match ended {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen enough, as `head` does.
        Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "{error}");
            error.exit_code()
        }
    }
}

async fn run(Arguments { store, json, command }: Arguments) -> Result<(), Error> {
    let mut output = Output::new(json);
    match command {
        Command::Explain { policy } => explain::explain(&policy, &mut output)?,
        Command::OnStore(command) => {
            let store = open(&store.unwrap_or_default()).await?;
            let ended = on_store(&store, command, &mut output).await;
            store.close().await;
            ended?;
        }
    }
    Ok(output.flush()?)
}

async fn open(url: &str) -> Result<Store, Error> {
    if url.is_empty() {
        return Err(Error::Usage("no store is given; pass `--store URL` or set RETRY_STORE".into()));
    }
    Store::open_existing(url).await.map_err(|error| {
        // The store's own message would quote the login as part of a path.
        if url.starts_with("sqlite") && text::hide_passwords(url) != url {
            Error::Failed(format!("cannot open {url}; an SQLite URL names a file, and has no password"))
        } else {
            error.into()
        }
    })
}

async fn on_store(store: &Store, command: StoreCommand, output: &mut Output) -> Result<(), Error> {
    match command {
        StoreCommand::Status => inspect::status(store, output).await,
        StoreCommand::List(selection) => inspect::list(store, selection, output).await,
        StoreCommand::Show { name, key } => inspect::show(store, &name, &key, output).await,
        StoreCommand::Replay { name, key: Some(key), .. } => change::replay(store, &name, &key, output).await,
        StoreCommand::Replay { name, key: None, .. } => change::replay_all(store, &name, output).await,
        StoreCommand::Cancel { name, key } => change::cancel(store, &name, &key, output).await,
        StoreCommand::Prune { name, older_than } => change::prune(store, &name, older_than, output).await,
    }
}
