//! A server that runs as a child of the test.

use std::fs::{self, File, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Child, Command};

use tempfile::TempDir;

use super::eventually;
use super::network::refusing;

/// It is killed when it is dropped, and then its folder is removed.
pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    _process: Process,
    _folder: TempDir,
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Server {
    /// Runs the command for a free port in `folder`, until it has printed `ready`.
    ///
    /// Another test may take the port first, so a server that exits gets two more.
    pub(crate) async fn start(folder: TempDir, ready: &str, on_port: impl Fn(u16) -> Command) -> Self {
        let path = folder.path().join("log");
        let log = || fs::read_to_string(&path).unwrap();
        for _ in 0..3 {
            let (address, _) = refusing();
            let (mut command, file) = (on_port(address.port()), File::create(&path).unwrap());
            command.current_dir(&folder).stdout(file.try_clone().unwrap()).stderr(file);
            let mut process = Process(command.spawn().unwrap_or_else(|error| missing(&command, &error)));
            eventually(async || log().contains(ready) || process.0.try_wait().unwrap().is_some()).await;
            if log().contains(ready) {
                return Self { address, _process: process, _folder: folder };
            }
        }
        panic!("the server did not start:\n{}", log());
    }
}

pub(crate) fn missing(command: &Command, error: &std::io::Error) -> ! {
    panic!("cannot run {:?}: {error}; CONTRIBUTING.md lists what to install", command.get_program())
}

/// Debian puts some servers in a folder that only root has on its path.
pub(crate) fn program(name: &str) -> Command {
    let mut command = Command::new(name);
    command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
    command
}

/// A new folder that a server can read under another user's name, and whether we are root.
pub(crate) fn folder() -> (TempDir, bool) {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
    let is_root = folder.path().metadata().unwrap().uid() == 0;
    (folder, is_root)
}
