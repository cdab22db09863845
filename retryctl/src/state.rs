//! A record's state, as an operator reads and writes it.

use clap::ValueEnum;
use retry_runtime::durable::RecordState;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum ShownState {
    Pending,
    Running,
    Exhausted,
    Unreadable,
}

impl ShownState {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Exhausted => "exhausted",
            Self::Unreadable => "unreadable",
        }
    }
}

impl From<RecordState> for ShownState {
    fn from(state: RecordState) -> Self {
        match state {
            RecordState::Pending => Self::Pending,
            RecordState::Running => Self::Running,
            RecordState::Exhausted(_) => Self::Exhausted,
            _ => Self::Unreadable,
        }
    }
}
