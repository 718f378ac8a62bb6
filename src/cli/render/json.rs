//! JSON that is also safe on a terminal.

use serde::Serialize;

use super::Ui;
use super::text::is_hazard;

pub fn print_json(ui: &Ui, value: &impl Serialize) {
    ui.write_with(|out| append(out, |out| serde_json::to_writer_pretty(out, value), "\n"));
}

pub fn print_json_line(ui: &Ui, value: &impl Serialize) {
    ui.write_with(|out| append_compact(out, value, "\n"));
}

pub(super) fn append_compact(out: &mut Vec<u8>, value: &impl Serialize, ending: &str) {
    append(out, |out| serde_json::to_writer(out, value), ending);
}

fn append(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> serde_json::Result<()>,
    ending: &str,
) {
    let start = out.len();
    // Our types have string keys and memory takes every write, so this cannot fail.
    _ = write(out);
    // JSON itself escapes only the controls below a space. The others can only be inside strings.
    if out[start..].iter().fold(false, |found, byte| found | (*byte >= 0x7f)) {
        for c in String::from_utf8_lossy(&out.split_off(start)).chars() {
            match c {
                '\u{7f}'.. if is_hazard(c) => {
                    out.extend(format!("\\u{:04x}", u32::from(c)).bytes())
                }
                _ => out.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
    }
    out.extend(ending.bytes());
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_control_is_escaped_and_reads_back() {
        let (text, mut out) = ("é\x1b\x7f\u{9b}\u{202e}", Vec::new());
        super::append_compact(&mut out, &text, "");
        assert_eq!(out, r#""é\u001b\u007f\u009b\u202e""#.as_bytes());
    }
}
