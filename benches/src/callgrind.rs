//! Counts instructions. A program starts itself under callgrind, and there passes each piece of work to [`count`].

use std::process::Command;

use anyhow::{Context, Result, ensure};

/// How often [`count`] repeats its work. The few instructions around the repeats then round to nothing.
const REPEATS: u32 = 2000;
const ARGUMENT: &str = "--under-callgrind";

/// Whether [`run_self`] has started this process.
pub fn is_running() -> bool {
    std::env::args().any(|argument| argument == ARGUMENT)
}

/// Has the instructions of `work` counted. A first run is left out, since it pays for what is made once.
pub fn count(mut work: impl FnMut()) {
    work();
    counted(&mut || (0..REPEATS).for_each(|_| work()));
}

/// Callgrind knows this function by its name.
#[inline(never)]
fn counted(work: &mut dyn FnMut()) {
    std::hint::black_box(work)();
    // A call in the last place would become a jump, and callgrind would not see this function return.
    std::hint::black_box(());
}

/// Runs this program under callgrind, and gives the instructions of each piece of work in turn.
pub fn run_self() -> Result<Vec<f64>> {
    let folder = tempfile::tempdir()?;
    let output = Command::new("valgrind")
        .args(["--tool=callgrind", "--combine-dumps=yes", "--callgrind-out-file=counts"])
        .args(["--zero-before", "--dump-after"].map(|flag| format!("{flag}={}::counted", module_path!())))
        .arg(std::env::current_exe()?)
        .arg(ARGUMENT)
        .current_dir(&folder)
        .output()
        .context("cannot start valgrind")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let dumps = std::fs::read_to_string(folder.path().join("counts"))?;
    let mut totals: Vec<_> = dumps.lines().filter_map(|line| line.strip_prefix("totals: ")).collect();
    // The last is that of the program's exit.
    totals.pop();
    totals.into_iter().map(|total| Ok((total.parse::<f64>()? / f64::from(REPEATS)).round())).collect()
}
