//! Writing and reading archives through the library.

use std::path::Path;

use dlqctl::archive::{self, WriteOptions};
use dlqctl::broker::{
    Damaged, Outcome, Outgoing, Pending, Purpose, Receipt, ScanOptions, Sink, Step,
};
use dlqctl::error::{Error, Result};
use dlqctl::model::{DeadLetter, Fingerprint};
use tokio::process::{Child, Command};

use crate::support::Shell;

pub const EXTENSIONS: [&str; 6] = ["csv", "jsonl", "csv.gz", "jsonl.gz", "csv.zst", "jsonl.zst"];

pub fn durable() -> WriteOptions {
    WriteOptions { durable: true, ..WriteOptions::default() }
}

pub async fn start_sending(sink: &mut dyn Sink, letters: &[DeadLetter]) -> Pending {
    let outgoing = |letter: &DeadLetter| Outgoing {
        letter: letter.clone(),
        receipt: Receipt(0),
        purpose: Purpose::Archive,
    };
    sink.send(letters.iter().map(|letter| (outgoing(letter), "".into())).collect()).await
}

/// Expects every one to be confirmed.
pub async fn send(sink: &mut dyn Sink, letters: &[DeadLetter]) {
    let sent = start_sending(sink, letters).await.await;
    assert_eq!(sent.stop.map(|error| error.message), None);
    assert_eq!(sent.outcomes, vec![Outcome::Confirmed; letters.len()]);
}

pub async fn write(path: &Path, letters: &[DeadLetter]) {
    let mut sink = archive::create(path, WriteOptions::default()).unwrap();
    send(&mut *sink, letters).await;
    sink.close(true).await.unwrap();
}

/// The content of an archive of `letters`.
pub async fn bytes_of(extension: &str, letters: &[DeadLetter]) -> Vec<u8> {
    let shell = Shell::new();
    let path = shell.path(&format!("dead.{extension}"));
    write(&path, letters).await;
    std::fs::read(path).unwrap()
}

pub async fn text_of(extension: &str, letters: &[DeadLetter]) -> String {
    String::from_utf8(bytes_of(extension, letters).await).unwrap()
}

#[derive(Debug, Default)]
pub struct Found {
    pub letters: Vec<DeadLetter>,
    pub damaged: Vec<Damaged>,
    pub complete: bool,
}

impl Found {
    #[track_caller]
    pub fn whole(self) -> Vec<DeadLetter> {
        assert_eq!(self.damaged, []);
        assert!(self.complete);
        self.letters
    }

    /// Expects one damaged place, which ends in `place`.
    #[track_caller]
    pub fn damaged_at(self, place: &str, why: &str) -> Vec<DeadLetter> {
        let [damaged] = &self.damaged[..] else { panic!("{:?}", self.damaged) };
        assert!(damaged.place.ends_with(place) && damaged.why.contains(why), "{damaged:?}");
        self.letters
    }
}

pub async fn try_read(path: &Path) -> Result<Found> {
    let scan = archive::open(path, &ScanOptions::default())?;
    let mut found = Found::default();
    loop {
        match scan.next().await? {
            Step::Batch(batch) => {
                found.letters.extend(batch.letters.into_iter().map(|held| held.letter));
                found.damaged.extend(batch.damaged);
            }
            Step::End(verdict) => {
                scan.close().await?;
                return Ok(Found { complete: verdict.is_complete(), ..found });
            }
        }
    }
}

pub async fn read(path: &Path) -> Found {
    try_read(path).await.unwrap()
}

pub async fn try_parse(name: &str, content: impl AsRef<[u8]>) -> Result<Found> {
    let shell = Shell::new();
    shell.write(name, content);
    try_read(&shell.path(name)).await
}

pub async fn parse(name: &str, content: impl AsRef<[u8]>) -> Found {
    try_parse(name, content).await.unwrap()
}

/// Unlike `==`, this takes NaN for itself and tells -0.0 from 0.0.
#[track_caller]
pub fn assert_same(found: &[DeadLetter], expected: &[DeadLetter]) {
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!(format!("{found:?}"), format!("{expected:?}"));
        assert_eq!(Fingerprint::of(found), Fingerprint::of(expected));
    }
    assert_eq!(found.len(), expected.len());
}

#[track_caller]
pub fn error_of<T>(result: Result<T>) -> Error {
    result.map(drop).expect_err("it succeeded")
}

/// Hidden ones included.
pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

const CHILD: &str = "DLQCTL_TEST_CHILD";

/// What the test that started this process asked of it, if one did.
pub fn child_task() -> Option<String> {
    std::env::var(CHILD).ok()
}

/// Runs the calling test again in a process of its own, which can be killed or limited. `prelude`
/// is shell code.
pub fn child(shell: &Shell, prelude: &str, task: &str) -> Child {
    let mut command: Command = shell.program("sh");
    command
        .args(["-c", &format!(r#"{prelude} exec "$@""#), "sh"])
        .arg(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    command.env(CHILD, task).spawn().unwrap()
}
