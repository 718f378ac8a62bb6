//! Incremental directories hold each dead letter once, and notice what happens to their segments.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use dlqctl::archive::{self, Compression, Format, Increment, WriteOptions};
use dlqctl::error::ErrorKind;
use dlqctl::model::{DeadLetter, Fingerprint};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::letters;
use crate::support::{Run, Shell};
use crate::tools::{child, child_task, durable, error_of, names_in, read, send};

const DLQ: &str = "orders.dlq";

/// A whole run over a DLQ that holds `letters`. Gives how many were new.
async fn export_from(
    broker: &str,
    directory: &Path,
    letters: &[DeadLetter],
    options: WriteOptions,
) -> usize {
    let Increment { mut known, mut sink, index, .. } =
        archive::increment(directory, DLQ, options).unwrap();
    let new: Vec<_> =
        letters.iter().filter(|letter| !known.take(Fingerprint::of(letter))).cloned().collect();
    for batch in new.chunks(5) {
        send(&mut *sink, batch).await;
    }
    sink.close(true).await.unwrap();
    index.forget_absent(known, broker).unwrap();
    new.len()
}

pub async fn export(directory: &Path, letters: &[DeadLetter]) -> usize {
    export_from("amqp://here", directory, letters, WriteOptions::default()).await
}

/// The DLQ's folder, with three segments of two letters.
async fn three_segments(shell: &Shell) -> PathBuf {
    for depth in [2, 4, 6] {
        assert_eq!(export(&shell.path("dead"), &letters::range(0..depth)).await, 2);
    }
    shell.path("dead").join(DLQ)
}

fn known_count(directory: &Path) -> usize {
    let mut increment = archive::increment(directory, DLQ, durable()).unwrap();
    std::mem::take(&mut increment.known).left()
}

#[tokio::test]
async fn each_run_adds_what_is_new_and_keeps_twins() {
    let shell = Shell::new();
    let directory = shell.path("deep/dead");
    assert_eq!(export(&directory, &[]).await, 0);
    assert_eq!(read(&directory).await.whole(), []);
    let dlq = [0, 0, 1, 0, 2].map(letters::numbered);
    let packed = WriteOptions {
        format: Some(Format::JsonLines),
        compression: Compression::Zstd,
        ..WriteOptions::default()
    };
    assert_eq!(export(&directory, &dlq[..3]).await, 3);
    assert_eq!(export_from("amqp://here", &directory, &dlq, packed).await, 2);

    let moved = shell.path("moved");
    fs::rename(&directory, &moved).unwrap();
    assert_eq!(export(&moved, &dlq).await, 0);
    assert_eq!(
        names_in(&moved.join(DLQ)),
        [".lock", "000001.csv", "000002.jsonl.zst", "index.bin", "manifest.jsonl"]
    );
    assert_eq!(read(&moved).await.whole(), dlq);
    assert_eq!(read(&moved.join(DLQ)).await.whole(), dlq);
}

#[tokio::test]
async fn overlapping_runs_are_locked_out() {
    let shell = Shell::new();
    let start = |dlq| archive::increment(&shell.path("dead"), dlq, WriteOptions::default());
    let _first = start(DLQ).unwrap();
    assert_eq!(error_of(start(DLQ)).kind, ErrorKind::Refused);
    assert!(start("another.dlq").is_ok());
}

#[tokio::test]
async fn names_never_escape_or_collide() {
    let (shell, long) = (Shell::new(), "q".repeat(300));
    #[rustfmt::skip]
    let names = [
        "..", ".", "", "../up", "/absolute", "a/b", "a_b", "A_b", "a\\b", "a\0b", ".hidden", "-flag",
        "%DLQ%shop", "死信", "队列", "a.csv", "a.csv.parts", "manifest.jsonl", &long, &format!("{long}2"),
    ];
    for (number, name) in names.iter().enumerate() {
        let mut increment =
            archive::increment(&shell.path("dead"), name, WriteOptions::default()).unwrap();
        assert_eq!(increment.folder.parent(), Some(&*shell.path("dead")));
        send(&mut *increment.sink, &[letters::numbered(number)]).await;
        increment.sink.close(true).await.unwrap();
    }
    assert_eq!(names_in(&shell.path("")), ["dead"]);
    let folders: std::collections::HashSet<_> =
        names_in(&shell.path("dead")).iter().map(|name| name.to_lowercase()).collect();
    assert_eq!(folders.len(), names.len());
    assert_eq!(read(&shell.path("dead")).await.whole().len(), names.len());
}

#[tokio::test]
async fn a_missing_cut_or_altered_segment_is_noticed() {
    type Harm = fn(String) -> Option<String>;
    let without_last_row: Harm = |text| Some(text.split_inclusive('\n').take(2).collect());
    let harms: [(&str, Harm, &str, usize); 6] = [
        ("000002.csv", |_| None, "missing", 4),
        ("000002.csv", without_last_row, "cut short", 4),
        ("000002.csv", |text| Some(text.replace("acme", "acne")), "altered", 4),
        ("manifest.jsonl", |_| None, "missing", 6),
        ("manifest.jsonl", |text| Some(text.replacen("manifest", "x", 1)), "damaged", 6),
        ("000001.copy.csv", |_| Some("msgId,properties,body,bodyCRC\n".into()), "does not list", 6),
    ];
    for (name, harm, why, left) in harms {
        let shell = Shell::new();
        let path = three_segments(&shell).await.join(name);
        match harm(fs::read_to_string(&path).unwrap_or_default()) {
            Some(text) => fs::write(&path, text).unwrap(),
            None => fs::remove_file(&path).unwrap(),
        }
        let found = read(&shell.path("dead")).await;
        assert!(!found.complete && found.damaged[0].place.contains(name));
        assert_eq!(found.damaged_at("", why).len(), left);
        // A run reads no segment, so it cannot see a change that keeps the size.
        let left = if why == "altered" { 6 } else { left };
        // What the DLQ still holds is exported again.
        assert_eq!(
            export(&shell.path("dead"), &letters::range(0..6)).await,
            6 - left,
            "{name} {why}"
        );
    }
}

#[tokio::test]
async fn losing_the_last_segment_together_with_its_line_is_noticed() {
    let shell = Shell::new();
    let folder = three_segments(&shell).await;
    let manifest = fs::read_to_string(folder.join("manifest.jsonl")).unwrap();
    fs::write(
        folder.join("manifest.jsonl"),
        manifest.split_inclusive('\n').take(3).collect::<String>(),
    )
    .unwrap();
    fs::remove_file(folder.join("000003.csv")).unwrap();
    assert_eq!(read(&folder).await.damaged_at("manifest.jsonl", "cut short"), letters::range(0..4));
}

#[tokio::test]
async fn a_manifest_cannot_point_outside_its_folder() {
    let shell = Shell::new();
    let folder = three_segments(&shell).await;
    fs::rename(folder.join("000001.csv"), shell.path("000001.csv")).unwrap();
    let manifest = fs::read_to_string(folder.join("manifest.jsonl")).unwrap();
    fs::write(folder.join("manifest.jsonl"), manifest.replace("000001", "../../000001")).unwrap();
    assert_eq!(
        read(&folder).await.damaged_at("manifest.jsonl line 2", "damaged"),
        letters::range(2..6)
    );
}

#[tokio::test]
async fn whatever_step_a_crash_left_out_is_made_up() {
    // The index is as before the last segment; of its line in the manifest there is none, half or all.
    for share_of_line in [0, 1, 2] {
        let shell = Shell::new();
        let folder = three_segments(&shell).await;
        let [index, manifest] = ["index.bin", "manifest.jsonl"].map(|name| folder.join(name));
        let (old_index, old_size) = (fs::read(&index).unwrap(), manifest.metadata().unwrap().len());
        export(&shell.path("dead"), &letters::range(0..8)).await;
        fs::write(&index, old_index).unwrap();
        let size = old_size + (manifest.metadata().unwrap().len() - old_size) * share_of_line / 2;
        fs::File::options().write(true).open(&manifest).unwrap().set_len(size).unwrap();

        assert_eq!(read(&folder).await.letters, letters::range(0..8));
        assert_eq!(export(&shell.path("dead"), &letters::range(0..9)).await, 1);
        assert_eq!(read(&folder).await.whole(), letters::range(0..9));
        assert_eq!(fs::read_to_string(&manifest).unwrap().lines().count(), 6);
    }
}

#[tokio::test]
async fn a_lost_index_and_manifest_are_rebuilt() {
    let shell = Shell::new();
    let folder = three_segments(&shell).await;
    fs::write(folder.join("index.bin"), &fs::read(folder.join("index.bin")).unwrap()[..90])
        .unwrap();
    assert_eq!(export(&shell.path("dead"), &letters::range(0..7)).await, 1);
    for name in ["index.bin", "manifest.jsonl"] {
        fs::remove_file(folder.join(name)).unwrap();
    }
    assert_eq!(export(&shell.path("dead"), &letters::range(0..8)).await, 1);
    assert_eq!(read(&folder).await.whole(), letters::range(0..8));
}

#[tokio::test]
async fn a_run_reads_no_old_segment() {
    let shell = Shell::new();
    let segment = three_segments(&shell).await.join("000001.csv");
    fs::write(&segment, vec![b' '; segment.metadata().unwrap().len() as usize]).unwrap();
    assert_eq!(known_count(&shell.path("dead")), 6);
}

#[tokio::test]
async fn the_index_follows_the_depth_of_the_dlq() {
    let shell = Shell::new();
    let recorded = |numbers| -> Vec<_> {
        let with_record =
            |letter: DeadLetter| DeadLetter { record: Some(letter.id.clone()), ..letter };
        letters::range(numbers).into_iter().map(with_record).collect()
    };
    for night in 0..20 {
        assert_eq!(
            export(&shell.path("dead"), &recorded(night..night + 5)).await,
            if night == 0 { 5 } else { 1 }
        );
    }
    assert_eq!(known_count(&shell.path("dead")), 5 + 2);
    // One that a consumer held during a scan is still known afterwards.
    export(&shell.path("dead"), &[]).await;
    assert_eq!(export(&shell.path("dead"), &recorded(19..24)).await, 0);
    assert_eq!(read(&shell.path("dead")).await.whole(), recorded(0..24));
}

#[tokio::test]
async fn a_twin_of_a_letter_that_has_left_is_new() {
    let (shell, twin) = (Shell::new(), letters::range(0..1));
    assert_eq!(export(&shell.path("dead"), &twin).await, 1);
    export(&shell.path("dead"), &[]).await;
    assert_eq!(export_from("amqp://here", &shell.path("dead"), &twin, durable()).await, 1);
    assert_eq!(known_count(&shell.path("dead")), 0);
    assert_eq!(read(&shell.path("dead")).await.whole().len(), 2);
}

#[tokio::test]
async fn an_altered_segment_names_its_damaged_rows_and_gives_no_others() {
    let shell = Shell::new();
    let segment = three_segments(&shell).await.join("000001.csv");
    fs::write(&segment, fs::read_to_string(&segment).unwrap().replacen("eyJv", "eyJw", 1)).unwrap();
    let found = read(&shell.path("dead")).await;
    assert!(found.damaged[1].place.ends_with("000001.csv line 2"));
    assert_eq!(found.letters, letters::range(2..6));
}

#[tokio::test]
async fn brokers_whose_dlqs_share_a_name_keep_their_own_entries() {
    let shell = Shell::new();
    for new in [1, 0] {
        for number in 0..6 {
            let (broker, letters) = (format!("amqp://here/{number}"), [letters::numbered(number)]);
            assert_eq!(
                export_from(&broker, &shell.path("dead"), &letters, WriteOptions::default()).await,
                new
            );
        }
    }
}

#[tokio::test]
async fn kill_9_at_any_moment_leaves_each_letter_once() {
    if let Some(task) = child_task() {
        let (first, depth): (usize, usize) = serde_json::from_str(&task).unwrap();
        let options = WriteOptions { durable: depth.is_multiple_of(20), ..WriteOptions::default() };
        println!("\nstarted");
        export_from("amqp://here", Path::new("dead"), &letters::range(first..depth), options).await;
        return;
    }
    let (shell, mut rng) = (Shell::new(), fastrand::Rng::with_seed(1));
    export(&shell.path("dead"), &[]).await;
    let mut first = 0;
    for round in 1..=30 {
        let mut process = child(&shell, "", &format!("[{first},{}]", round * 10));
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        while lines.next_line().await.unwrap().expect("it never started") != "started" {}
        std::thread::sleep(Duration::from_micros(rng.u64(..30_000)));
        process.start_kill().unwrap();
        let ended = Run::of(process).await;
        assert!(ended.code.is_none_or(|code| code == 0), "{ended:?}");
        let found = read(&shell.path("dead")).await.letters;
        assert_eq!(found, letters::range(0..found.len()));
        // Every other run removes what it saves.
        if round % 2 == 0 {
            first = found.len();
        }
    }
    export(&shell.path("dead"), &letters::range(first..310)).await;
    assert_eq!(read(&shell.path("dead")).await.whole(), letters::range(0..310));
}

/// A run that removes `letters`. Gives how many the directory then holds.
async fn drain(directory: &Path, letters: &[DeadLetter]) -> usize {
    let mut sink = archive::increment(directory, DLQ, durable()).unwrap().sink;
    send(&mut *sink, letters).await;
    sink.close(true).await.unwrap();
    read(directory).await.letters.len()
}

#[tokio::test]
async fn each_row_stands_for_one_removal() {
    let (shell, twins) = (Shell::new(), vec![letters::numbered(0); 2]);
    let directory = shell.path("dead");
    export(&directory, &twins).await;
    assert_eq!(drain(&directory, &twins[..1]).await, 2);
    assert_eq!(drain(&directory, &twins).await, 3);

    // A run that ends like this leaves its rows for the next one to index.
    let mut sink = archive::increment(&directory, DLQ, durable()).unwrap().sink;
    send(&mut *sink, &twins).await;
    drop(sink);
    assert_eq!(drain(&directory, &twins).await, 7);
    fs::remove_file(directory.join(DLQ).join("index.bin")).unwrap();
    assert_eq!(drain(&directory, &twins).await, 9);
}

#[tokio::test]
async fn no_removal_rests_on_another_body_or_an_altered_segment() {
    let shell = Shell::new();
    let stored = DeadLetter { record: Some("7".into()), ..letters::numbered(0) };
    export(&shell.path("edited"), std::slice::from_ref(&stored)).await;
    assert_eq!(drain(&shell.path("edited"), &[DeadLetter { body: "x".into(), ..stored }]).await, 2);

    let segment = three_segments(&shell).await.join("000001.csv");
    fs::write(&segment, fs::read_to_string(&segment).unwrap().replacen("eyJv", "eyJw", 1)).unwrap();
    assert_eq!(drain(&shell.path("dead"), &letters::range(0..6)).await, 6);
}
