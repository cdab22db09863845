//! The command line. The doc comments are its help.

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use crate::state::ShownState;

const EXAMPLES: &str = "\
Examples:
  export RETRY_STORE=sqlite://retries.db
  retryctl status
  retryctl list deliver --state exhausted
  retryctl show deliver order-17 --json
  retryctl replay deliver order-17
  retryctl replay deliver --all
  retryctl cancel deliver order-18
  retryctl prune deliver --older-than 30d
  retryctl explain 'exponential(30s), max_attempts = 8, jitter'

Exit codes:
  1  the store failed, or the record's state does not allow the command
  2  the command line is wrong
  3  the store has no such name or key";

/// Inspect, replay and cancel the durable work of retry-runtime. It never creates or upgrades a store.
#[derive(Parser)]
#[command(name = "retryctl", version, after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The store, as sqlite://FILE or postgres://USER@HOST/DATABASE
    #[arg(long, global = true, value_name = "URL", env = "RETRY_STORE", hide_env_values = true)]
    pub(crate) store: Option<String>,
    /// Print JSON, with nothing cut short
    #[arg(long, global = true)]
    pub(crate) json: bool,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    OnStore(StoreCommand),
    /// Print the schedule of a policy. It needs no store
    Explain {
        /// A policy in the attribute's syntax, such as 'network, jitter, deadline = 10m'
        policy: String,
    },
}

#[derive(Subcommand)]
pub(crate) enum StoreCommand {
    /// Count the records of each name, by state
    Status,
    /// List the records of a name, by key
    List(Selection),
    /// Print one record, with its input and its last failures
    Show {
        /// The name of the job or durable function
        name: String,
        /// The record's key
        key: String,
    },
    /// Make an exhausted or unreadable record pending, from attempt 1, with its input and idempotency key
    #[command(override_usage = "retryctl replay [OPTIONS] <NAME> <KEY|--all>")]
    Replay {
        /// The name of the job or durable function
        name: String,
        /// The record's key
        #[arg(required_unless_present = "all")]
        key: Option<String>,
        /// Replay every exhausted or unreadable record of the name
        #[arg(long, conflicts_with = "key")]
        all: bool,
    },
    /// Delete a pending or unreadable record
    Cancel {
        /// The name of the job or durable function
        name: String,
        /// The record's key
        key: String,
    },
    /// Delete the exhausted records of a name
    Prune {
        /// The name of the job or durable function
        name: String,
        /// Only those that gave up at least this long ago, such as 30d, 12h or 0s
        #[arg(long, value_name = "AGE", value_parser = retry_runtime_policy::parse_duration)]
        older_than: Duration,
    },
}

#[derive(Args)]
pub(crate) struct Selection {
    /// The name of the job or durable function
    pub(crate) name: String,
    /// Only records in this state
    #[arg(long)]
    pub(crate) state: Option<ShownState>,
    /// Start after this key
    #[arg(long, value_name = "KEY")]
    pub(crate) after: Option<String>,
    /// Stop after this many records
    #[arg(long, value_name = "COUNT")]
    pub(crate) limit: Option<NonZeroUsize>,
}
