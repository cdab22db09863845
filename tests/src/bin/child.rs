//! The process that tests start, crash and kill. It writes what it does to the file `journal`.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::time::SystemTime;

use retry_runtime::durable::{Job, Store};
use retry_runtime::testing::skip_waits;
use retry_runtime::{DurableError, Periodic, Policy, retry};
use retry_tests::{Flaky, millis, secs};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let store = async || anyhow::Ok(Store::open(&std::env::var("STORE")?).await?.with_lease(secs(1)));
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["jitter"] => {
            // An application that seeds its own generator must not put its processes in step.
            fastrand::seed(1);
            let flaky = Flaky::down();
            println!("{:?}", skip_waits("network, jitter".parse::<Policy>()?.run(|| flaky.call())).await.1);
        }
        ["open"] => println!("{}", store().await?.list("job").await?.len()),
        ["call", policy, behaviour] => match job(&store().await?, policy.parse()?, behaviour).await {
            Ok(()) => println!("ok"),
            Err(error) => match error.downcast::<DurableError>() {
                Ok(error) => println!("{error:?}"),
                Err(error) => println!("{error}"),
            },
        },
        ["work"] => {
            let store = store().await?;
            store
                .worker()
                .job(Job::new("task"), |key, succeeds_on| task(&store, key, succeeds_on))
                .concurrency(8)
                .run()
                .await?;
        }
        ["jobs", owner, version] => {
            let (store, version) = (&store().await?, version.parse()?);
            let stop = tokio::task::spawn_blocking(|| io::stdin().read_line(&mut String::new()));
            write(&format!("ready {version}"));
            let enqueue = |key: u64| async move {
                tokio::time::sleep(millis(key / 4 * 15)).await;
                SAVE.enqueue(store, format!("{owner}-{key}"), &version).replace().await?;
                write(&format!("stored {owner}-{key} {version}"));
                anyhow::Ok(())
            };
            let worker = store.worker().job(SAVE, |key, version| save(store, key, version));
            let worker = worker.concurrency(8).grace(millis(20)).run_until(stop);
            let (worked, enqueued) =
                tokio::join!(worker, futures_util::future::try_join_all((0..16).map(enqueue)));
            worked?;
            enqueued?;
        }
        ["risky", place] => {
            let store = &store().await?;
            let call = |key, is_deadly| async move {
                if is_deadly && place == "closure" {
                    die().await;
                }
                risky(store, key, is_deadly).await
            };
            store.worker().job(RISKY, call).drain().await?;
        }
        ["daily"] => {
            let daily = Periodic::every(secs(24 * 3600)).durable(&store().await?, "daily");
            write("ready");
            daily.run(|| async { write("cycle") }).await?;
        }
        _ => anyhow::bail!("unknown command {arguments:?}"),
    }
    Ok(())
}

/// One write, so that lines from several processes do not mix.
fn write(line: &str) {
    let mut journal = OpenOptions::new().append(true).create(true).open("journal").unwrap();
    journal.write_all(format!("{line}\n").as_bytes()).unwrap();
}

#[retry(policy = policy, on = io::Error, name = "job", durable(store, key = "key"), context = cx)]
async fn job(store: &Store, policy: Policy, behaviour: &str) -> anyhow::Result<()> {
    let (now, left) =
        (SystemTime::UNIX_EPOCH.elapsed()?.as_millis(), cx.remaining().unwrap_or_default().as_millis());
    write(&format!("{} {} {} {now} {left}", cx.attempt(), cx.max_attempts(), cx.idempotency_key()));
    let held = || !Path::new("release").exists();
    match behaviour {
        "abort" => std::process::abort(),
        "fail" => return Err(io::Error::from(ErrorKind::TimedOut).into()),
        "work" => {
            while held() {
                tokio::time::sleep(millis(10)).await;
            }
        }
        "block" => {
            while held() {
                std::thread::sleep(millis(10));
            }
        }
        // The whole process stops, as in a suspend, and so renews no lease.
        "freeze" => {
            std::process::Command::new("sh").args(["-c", "kill -STOP $PPID"]).status()?;
        }
        _ => {}
    }
    Ok(())
}

const RISKY: Job<bool> = Job::new("risky");

/// A sound job lasts long enough to be running when a deadly one beside it ends the process.
#[retry(fixed(1ms), foreground, max_attempts = 4, durable(store, job = RISKY, key, input = &is_deadly))]
async fn risky(store: &Store, key: String, is_deadly: bool) -> io::Result<()> {
    if is_deadly {
        die().await;
    }
    tokio::time::sleep(millis(150)).await;
    Ok(())
}

async fn die() {
    tokio::time::sleep(millis(20)).await;
    std::process::exit(1)
}

/// The stored policy is the one in force.
#[retry(network, name = "task", durable(store, key, input = &succeeds_on), context = cx)]
async fn task(store: &Store, key: String, succeeds_on: u32) -> io::Result<()> {
    // The operating system frees this lock when its holder dies, and not before.
    let lock = File::create(format!("lock-{key}"))?;
    write(&format!("{} {key} {}", if lock.try_lock().is_ok() { "start" } else { "overlap" }, cx.attempt()));
    tokio::time::sleep(millis(30 + u64::from(succeeds_on) * 20)).await;
    if cx.attempt() < succeeds_on {
        return Err(ErrorKind::TimedOut.into());
    }
    write(&format!("done {key} {}", cx.attempt()));
    Ok(())
}

const SAVE: Job<u32> = Job::new("save");

#[retry(fixed(1ms), foreground, max_attempts = 30, durable(store, job = SAVE, key, input = &version), context = cx)]
async fn save(store: &Store, key: String, version: u32) -> io::Result<()> {
    let lock = File::create(format!("lock-{key}"))?;
    write(&format!("{} {key} {version}", if lock.try_lock().is_ok() { "start" } else { "overlap" }));
    tokio::time::sleep(millis(fastrand::u64(..60))).await;
    if cx.attempt() == 1 && version.is_multiple_of(2) {
        return Err(ErrorKind::TimedOut.into());
    }
    write(&format!("done {key} {version}"));
    Ok(())
}
