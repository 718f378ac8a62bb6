//! What was confirmed is in a file that opens, whatever happens next.

use std::fs;
use std::path::Path;
use std::time::Duration;

use dlqctl::archive::{self, WriteOptions};
use dlqctl::broker::Outcome;
use dlqctl::error::ErrorKind;
use dlqctl::model::DeadLetter;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::letters;
use crate::support::{Run, Shell};
use crate::tools::{
    EXTENSIONS, child, child_task, durable, error_of, names_in, read, send, start_sending, write,
};

/// One commit for every two letters.
async fn run(path: &Path, options: WriteOptions, letters: &[DeadLetter], finished: bool) {
    let mut sink = archive::create(path, options).unwrap();
    for pair in letters.chunks(2) {
        send(&mut *sink, pair).await;
    }
    sink.close(finished).await.unwrap();
}

#[tokio::test]
async fn an_interrupted_run_is_readable_and_the_next_completes_it() {
    for extension in EXTENSIONS {
        let (shell, name) = (Shell::new(), format!("dead.{extension}"));
        let path = shell.path(&name);
        run(&path, durable(), &letters::range(0..4), false).await;
        assert!(!path.exists());
        assert_eq!(read(&path).await.whole(), letters::range(0..4));
        assert_eq!(read(&shell.path("")).await.whole(), letters::range(0..4));

        run(&path, durable(), &letters::range(4..7), true).await;
        assert_eq!(names_in(&shell.path("")), [name]);
        write(&shell.path(&format!("plain.{extension}")), &letters::range(0..7)).await;
        assert_eq!(read(&path).await.whole(), letters::range(0..7));
        assert_eq!(
            fs::read(&path).unwrap()[..2],
            fs::read(shell.path(&format!("plain.{extension}"))).unwrap()[..2]
        );
    }
}

#[tokio::test]
async fn a_run_that_saves_nothing_leaves_an_empty_file_or_nothing() {
    let shell = Shell::new();
    drop(archive::create(&shell.path("dead.csv"), durable()).unwrap());
    assert!(names_in(&shell.path("")).is_empty());
    run(&shell.path("dead.csv"), durable(), &[], false).await;
    assert!(names_in(&shell.path("")).is_empty());
    run(&shell.path("dead.csv"), durable(), &[], true).await;
    assert_eq!(names_in(&shell.path("")), ["dead.csv"]);
    assert_eq!(read(&shell.path("dead.csv")).await.whole(), []);
}

#[tokio::test]
async fn a_crash_at_any_step_of_the_end_loses_and_repeats_nothing() {
    const JOINED: &str = "dead.csv.parts/000003.joined.csv";
    // The joined file, the parts deleted, and whether the mark is set.
    for (joined, deleted, marked) in
        [(JOINED, 0, false), (JOINED, 1, false), (JOINED, 2, true), ("dead.csv", 2, true)]
    {
        let shell = Shell::new();
        let path = shell.path("dead.csv");
        run(&path, durable(), &letters::range(0..2), false).await;
        run(&path, durable(), &letters::range(2..4), false).await;
        write(&shell.path("all.csv"), &letters::range(0..4)).await;
        fs::rename(shell.path("all.csv"), shell.path(joined)).unwrap();
        for number in 1..=deleted {
            fs::remove_file(shell.path(&format!("dead.csv.parts/00000{number}.csv"))).unwrap();
        }
        if marked {
            shell.write("dead.csv.parts/.publishing", "");
        }
        assert_eq!(read(&path).await.whole(), letters::range(0..4));
        run(&path, durable(), &letters::range(4..5), true).await;
        assert_eq!(read(&path).await.whole(), letters::range(0..5));
        assert_eq!(names_in(&shell.path("")), ["dead.csv"]);
    }
}

#[tokio::test]
async fn overwriting_never_destroys_what_the_same_command_removed() {
    let shell = Shell::new();
    let (path, options) = (shell.path("dead.csv"), WriteOptions { overwrite: true, ..durable() });
    write(&path, &letters::range(90..91)).await;
    run(&path, options, &letters::range(0..2), false).await;
    assert_eq!(
        read(&path).await.damaged_at("dead.csv.parts", "unfinished"),
        letters::range(90..91)
    );
    let plain = error_of(archive::create(&path, WriteOptions { durable: false, ..options }));
    assert!(plain.message.contains("an unfinished run removed"), "{plain}");

    run(&path, options, &letters::range(2..3), true).await;
    run(&path, options, &[], true).await;
    assert_eq!(read(&path).await.whole(), letters::range(0..3));
    run(&path, options, &letters::range(3..4), true).await;
    for (name, numbers) in
        [("dead.csv.old-1", 90..91), ("dead.csv.old-2", 0..3), ("dead.csv", 3..4)]
    {
        assert_eq!(read(&shell.path(name)).await.whole(), letters::range(numbers));
    }
}

#[tokio::test]
async fn two_runs_cannot_share_a_file() {
    let shell = Shell::new();
    let _first = archive::create(&shell.path("dead.csv"), durable()).unwrap();
    assert_eq!(
        error_of(archive::create(&shell.path("dead.csv"), durable())).kind,
        ErrorKind::Refused
    );
}

#[tokio::test]
async fn kill_9_at_any_moment_loses_nothing() {
    const TOTAL: usize = 300;
    if let Some(first) = child_task() {
        let mut sink = archive::create(Path::new("dead.csv"), durable()).unwrap();
        println!("\nconfirmed {first}");
        for start in (first.parse().unwrap()..TOTAL).step_by(10) {
            send(&mut *sink, &letters::range(start..start + 10)).await;
            println!("confirmed {}", start + 10);
        }
        return sink.close(true).await.unwrap();
    }
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..4 {
        let (shell, mut saved) = (Shell::new(), 0);
        let path = shell.path("dead.csv");
        while !path.exists() || shell.path("dead.csv.parts/.publishing").exists() {
            let mut process = child(&shell, "", &saved.to_string());
            let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
            let (mut confirmed, mut reports_left) = (None, rng.usize(1..8));
            while let Some(line) = lines.next_line().await.unwrap() {
                let Some(count) = line.strip_prefix("confirmed ") else { continue };
                confirmed = Some(count.parse().unwrap());
                if reports_left == 1 || confirmed == Some(TOTAL) {
                    std::thread::sleep(Duration::from_micros(rng.u64(..8000)));
                    process.start_kill().unwrap();
                }
                reports_left = reports_left.saturating_sub(1);
            }
            let ended = Run::of(process).await;
            assert!(confirmed.is_some() && ended.code.is_none_or(|code| code == 0), "{ended:?}");
            if confirmed > Some(0) || shell.path("dead.csv.parts/000001.csv").exists() {
                let found = read(&path).await.whole();
                saved = found.len();
                assert_eq!(found, letters::range(0..saved));
            }
            assert!(Some(saved) >= confirmed);
        }
        assert_eq!(saved, TOTAL);
    }
}

/// A limit on the size of files stands in for the disk: it needs no privileges.
const SMALL_DISK: &str = "trap '' XFSZ; ulimit -f 64;";

#[tokio::test]
async fn a_full_disk_stops_the_run_and_keeps_what_was_confirmed() {
    if child_task().is_some() {
        let mut sink = archive::create(Path::new("dead.csv"), durable()).unwrap();
        send(&mut *sink, &letters::range(0..10)).await;
        for batch in [10..1000, 1000..1001] {
            let sent = start_sending(&mut *sink, &letters::range(batch)).await.await;
            assert!(sent.outcomes.iter().all(|outcome| *outcome == Outcome::NotSent));
            assert_eq!(sent.stop.unwrap().kind, ErrorKind::Failed);
        }
        return sink.close(false).await.unwrap();
    }
    let shell = Shell::new();
    Run::of(child(&shell, SMALL_DISK, "write")).await.exits(0);
    assert_eq!(names_in(&shell.path("dead.csv.parts")), [".lock", "000001.csv"]);
    run(&shell.path("dead.csv"), durable(), &letters::range(10..12), true).await;
    assert_eq!(read(&shell.path("dead.csv")).await.whole(), letters::range(0..12));
}

#[tokio::test]
async fn a_disk_that_fills_while_joining_keeps_the_parts() {
    if child_task().is_some() {
        for batch in letters::range(0..300).chunks(30) {
            run(Path::new("dead.csv"), durable(), batch, false).await;
        }
        let mut sink = archive::create(Path::new("dead.csv"), durable()).unwrap();
        return assert!(error_of(sink.close(true).await).details[0].contains("dead.csv.parts"));
    }
    let shell = Shell::new();
    Run::of(child(&shell, SMALL_DISK, "write")).await.exits(0);
    assert_eq!(names_in(&shell.path("")), ["dead.csv.parts"]);
    run(&shell.path("dead.csv"), durable(), &[], true).await;
    assert_eq!(read(&shell.path("dead.csv")).await.whole(), letters::range(0..300));
}
