//! Files that earlier versions and other programs wrote. They are never rewritten: a new format
//! version adds its own.

use std::path::{Path, PathBuf};

use crate::directories::export;
use crate::letters;
use crate::support::Shell;
use crate::tools::{assert_same, names_in, read};

pub fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/archives").join(name)
}

#[tokio::test]
async fn version_1_files_open_whole() {
    for name in ["v1.csv", "v1.jsonl"] {
        assert_same(&read(&sample(name)).await.whole(), &letters::awkward());
    }
}

/// `v1.csv`, opened and saved by LibreOffice 7.4: with its defaults; and with "detect special
/// numbers" on opening and semicolons on saving.
#[tokio::test]
async fn what_libreoffice_saved_holds_the_same_letters() {
    for name in ["v1-libreoffice.csv", "v1-libreoffice-special-numbers.csv"] {
        assert_same(&read(&sample(name)).await.whole(), &letters::awkward());
    }
}

#[tokio::test]
async fn a_version_1_directory_opens_whole_and_can_be_added_to() {
    let (shell, folder) = (Shell::new(), sample("v1-directory/orders.dlq"));
    assert_eq!(read(&sample("v1-directory")).await.whole(), letters::range(0..4));
    for name in names_in(&folder) {
        shell.write(&format!("dead/orders.dlq/{name}"), std::fs::read(folder.join(&name)).unwrap());
    }
    assert_eq!(export(&shell.path("dead"), &letters::range(0..5)).await, 1);
    assert_eq!(read(&shell.path("dead")).await.whole(), letters::range(0..5));
}

#[tokio::test]
async fn a_ten_column_file_opens_whole() {
    let letters = read(&sample("console.csv")).await.whole();
    assert_eq!(letters.len(), 3);
    assert_eq!(letters[2].body, r#"{"order": 2, "city": "杭州"}"#);
    assert_eq!((letters[2].headers.text("KEYS"), letters[2].failures), (Some("order-2"), Some(16)));
}
