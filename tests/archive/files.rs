//! A file appears whole or not at all, and never in another's place.

use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;

use dlqctl::archive::{self, WriteOptions};
use dlqctl::broker::Outcome;
use dlqctl::error::ErrorKind;

use crate::letters;
use crate::support::Shell;
use crate::tools::{durable, error_of, names_in, read, send, start_sending, try_read, write};

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[tokio::test]
async fn a_file_appears_only_when_finished_and_is_private() {
    let shell = Shell::new();
    let path = shell.path("dead.csv");
    for (finished, names) in [(false, vec![]), (true, vec!["dead.csv"])] {
        let mut sink = archive::create(&path, WriteOptions::default()).unwrap();
        send(&mut *sink, &letters::range(0..3)).await;
        assert!(!path.exists());
        sink.close(finished).await.unwrap();
        assert_eq!(names_in(&shell.path("")), names);
    }
    assert_eq!(mode(&path), 0o600);
}

#[tokio::test]
async fn a_file_is_replaced_only_when_asked() {
    let shell = Shell::new();
    let path = shell.path("dead.csv");
    shell.write("dead.csv", "precious");
    for options in [WriteOptions::default(), durable()] {
        let error = error_of(archive::create(&path, options));
        assert_eq!(error.kind, ErrorKind::Usage);
        assert!(error.hint.unwrap().contains("--overwrite"));
        assert_eq!(names_in(&shell.path("")), ["dead.csv"]);
    }
    let mut sink =
        archive::create(&path, WriteOptions { overwrite: true, ..WriteOptions::default() })
            .unwrap();
    send(&mut *sink, &letters::range(0..1)).await;
    assert_eq!(shell.read("dead.csv"), "precious");
    sink.close(true).await.unwrap();
    assert_eq!(read(&path).await.whole(), letters::range(0..1));
}

#[tokio::test]
async fn a_file_that_appears_meanwhile_is_kept() {
    for options in [WriteOptions::default(), durable()] {
        let shell = Shell::new();
        let mut sink = archive::create(&shell.path("dead.csv"), options).unwrap();
        send(&mut *sink, &letters::range(0..1)).await;
        shell.write("dead.csv", "precious");
        assert!(error_of(sink.close(true).await).message.contains("exists"));
        assert_eq!(shell.read("dead.csv"), "precious");
        if options.durable {
            assert_eq!(read(&shell.path("dead.csv.parts")).await.whole(), letters::range(0..1));
        }
    }
}

#[tokio::test]
async fn a_bad_destination_is_refused_at_once() {
    let shell = Shell::new();
    for (path, options, why) in [
        (shell.path(""), WriteOptions::default(), "is a directory"),
        (shell.path("dead.xlsx"), WriteOptions::default(), "not an archive format"),
        (shell.path("nowhere/dead.csv"), WriteOptions::default(), "directory does not exist"),
        (shell.path("nowhere/dead.csv"), durable(), "directory does not exist"),
        ("-".into(), durable(), "cannot be synced"),
    ] {
        let error = error_of(archive::create(&path, options));
        assert!(error.message.contains(why), "{error}");
    }
    assert!(names_in(&shell.path("")).is_empty());
}

#[tokio::test]
async fn a_pipe_is_written_to_and_its_breaking_is_an_error() {
    let shell = Shell::new();
    let path = shell.path("pipe.jsonl");
    assert!(shell.program("mkfifo").arg(&path).status().await.unwrap().success());
    assert_eq!(error_of(archive::create(&path, durable())).kind, ErrorKind::Usage);
    let mut head = shell.program("head").args(["-c", "1", "pipe.jsonl"]).spawn().unwrap();
    let mut sink =
        archive::create(&path, WriteOptions { overwrite: true, ..WriteOptions::default() })
            .unwrap();
    let sent = start_sending(&mut *sink, &letters::range(0..5000)).await.await;
    assert!(sent.stop.unwrap().message.contains("Broken pipe"));
    assert!(sent.outcomes.iter().all(|outcome| *outcome == Outcome::NotSent));
    assert!(sink.close(true).await.is_err());
    assert!(head.wait().await.unwrap().success());
    assert!(path.metadata().unwrap().file_type().is_fifo());
}

#[tokio::test]
async fn an_unfinished_compressed_stream_is_not_whole() {
    let shell = Shell::new();
    write(&shell.path("dead.csv"), &letters::range(0..8000)).await;
    // Noise makes the export fail after these rows.
    shell.write("dead.csv", shell.read("dead.csv") + &"x\n".repeat(110_000));
    for method in ["gzip", "zstd"] {
        let run = shell
            .run(&["export", "--file", "dead.csv", "--out", "-", "--compress", method])
            .await
            .exits(1);
        let copy = crate::tools::try_parse("copy", run.raw_stdout).await;
        assert!(!copy.is_ok_and(|found| found.complete), "{method}");
    }
}

#[tokio::test]
async fn a_plain_folder_of_archives_opens() {
    let shell = Shell::new();
    shell.write("saved/older/notes.txt", "not an archive");
    assert!(error_of(try_read(&shell.path("saved")).await).message.contains("holds no archive"));
    write(&shell.path("saved/a.csv"), &letters::range(0..2)).await;
    write(&shell.path("saved/older/b.jsonl.gz"), &letters::range(2..4)).await;
    assert_eq!(read(&shell.path("saved")).await.whole(), letters::range(0..4));
    shell.write("saved/b.csv", "something else");
    assert_eq!(
        read(&shell.path("saved")).await.damaged_at("b.csv", "neither"),
        letters::range(0..4)
    );
}

#[test]
fn a_small_file_is_replaced_in_one_step() {
    let shell = Shell::new();
    for text in ["up 0\n", "up 1\n"] {
        archive::write_atomically(&shell.path("dlq.prom"), text.as_bytes(), 0o644).unwrap();
        assert_eq!(shell.read("dlq.prom"), text);
    }
    assert_eq!(names_in(&shell.path("")), ["dlq.prom"]);
    assert_eq!(mode(&shell.path("dlq.prom")), 0o644);
}
