//! Runs the built binary as an operator would.

#![allow(dead_code, reason = "each test binary uses a part")]

pub mod terminal;
pub mod tmux;
mod watchdog;

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value as Json;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

/// Only there to turn a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// An `s3://` path leads here unless a test names its own server, and so never to AWS.
static NO_STORE: LazyLock<String> = LazyLock::new(|| format!("http://127.0.0.1:{}", closed_port()));

/// A working directory, journal, config directory and environment of its own.
pub struct Shell {
    home: TempDir,
    env: Vec<(String, String)>,
}

impl Shell {
    pub fn new() -> Self {
        Self::with_env(Vec::new())
    }

    pub fn with_env(env: Vec<(String, String)>) -> Self {
        watchdog::watch_this_test();
        Self { home: TempDir::new().unwrap(), env }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    /// Inside the working directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Any program, in this environment.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.home.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.home.path())
            .env("XDG_CONFIG_HOME", self.path("config"))
            .env("DLQCTL_STATE_DIR", self.path("state"))
            .env("TZ", "UTC")
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("AWS_ENDPOINT_URL_S3", &*NO_STORE)
            .envs(self.env.iter().cloned())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_dlqctl"));
        command.args(args);
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).spawn().unwrap()
    }

    pub async fn run(&self, args: &[&str]) -> Run {
        Run::of(self.spawn(args)).await
    }

    pub async fn pipe(&self, input: Vec<u8>, args: &[&str]) -> Run {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        tokio::spawn(async move { stdin.write_all(&input).await });
        Run::of(child).await
    }

    /// Runs with `--format json`, and expects exit 0.
    pub async fn json(&self, args: &[&str]) -> Json {
        self.run(&[args, &["--format", "json"]].concat()).await.exits(0).json()
    }

    /// The objects that `query` gives for `args`.
    pub async fn query(&self, args: &[&str]) -> Vec<Json> {
        self.run(&[&["query"], args, &["--format", "jsonl"]].concat()).await.exits(0).lines()
    }
}

#[derive(Debug)]
pub struct Run {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub raw_stdout: Vec<u8>,
}

impl Run {
    pub async fn of(child: Child) -> Self {
        let waited = tokio::time::timeout(PATIENCE, child.wait_with_output()).await;
        let output = waited.expect("the command hangs").unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            raw_stdout: output.stdout.clone(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout: {:.2000}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    /// Expects `text` on stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in: {}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {}", self.stdout))
    }

    pub fn lines(&self) -> Vec<Json> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Sends `name` (`INT`, `TERM`, `KILL`) to a process that the test started.
pub fn signal(child: &Child, name: &str) {
    let pid = child.id().expect("it has ended").to_string();
    std::process::Command::new("sh")
        .args(["-c", r#"kill -s "$0" "$1""#, name, &pid])
        .status()
        .unwrap();
}

/// A name that no other test or run uses.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:010x}", fastrand::u64(..1 << 40))
}

/// An export of `scripts/brokers env`. A missing broker fails the test.
pub fn broker_env(name: &str) -> String {
    watchdog::watch_this_test();
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run scripts/test"))
}

/// A loopback port that nothing listens on. It stays bound, so that no other test's server gets it.
pub fn closed_port() -> u16 {
    let socket = Box::leak(Box::new(tokio::net::TcpSocket::new_v4().unwrap()));
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    socket.local_addr().unwrap().port()
}

/// Polls until `what` holds.
pub async fn eventually<F: Future<Output = bool>>(what: &str, mut holds: impl FnMut() -> F) {
    let start = Instant::now();
    while !holds().await {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
