//! Keeping text as text on its way through a spreadsheet.

use std::borrow::Cow;

/// Puts an apostrophe before text that a spreadsheet would run as a formula. Text that already
/// looks escaped gets one more, so the escape can be undone.
pub fn escape_cell(text: &str) -> Cow<'_, str> {
    if is_formula(text.trim_start_matches('\'')) { format!("'{text}").into() } else { text.into() }
}

pub fn unescape_cell(cell: &str) -> &str {
    match cell.strip_prefix('\'') {
        Some(text) if is_formula(text.trim_start_matches('\'')) => text,
        _ => cell,
    }
}

/// Spreadsheets split at more than commas, and a formula could start after any such place.
pub fn needs_quotes(cell: &str) -> bool {
    cell.contains([',', ';', '\t', '|', ' ', '"', '\r', '\n'])
}

/// Says quickly of most names and ids that they need no quotes and no escape.
pub fn is_a_plain_word(text: &str) -> bool {
    let is_plain = |byte: u8| matches!(byte, b'-'..=b':' | b'@'..=b'Z' | b'_' | b'a'..=b'z');
    !text.starts_with(['-', '@']) && text.bytes().fold(true, |all, byte| all & is_plain(byte))
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// Whether a spreadsheet might take this for a number, a date or a truth value, and save it in a
/// spelling of its own: `007` as `7`, `1e5` as `100000`, `mar-1` as `01-Mar`.
pub fn looks_like_a_value(text: &[u8]) -> bool {
    const WORDS: [&str; 9] = ["e", "t", "z", "a", "p", "am", "pm", "true", "false"];
    #[rustfmt::skip]
    const MONTHS: [&str; 12] = [
        "january", "february", "march", "april", "may", "june", "july", "august", "september",
        "october", "november", "december",
    ];
    let starts = |month: &str, word: &[u8]| {
        month.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    let mut words = text.split(|byte| !byte.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    text.iter().any(u8::is_ascii_alphanumeric)
        && words.all(|word| {
            WORDS.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(word))
                || (word.len() >= 3 && MONTHS.iter().any(|month| starts(month, word)))
        })
}

/// Whether a cell cannot be trusted to give this text back.
pub fn is_fragile(text: &str) -> bool {
    looks_like_a_value(text.as_bytes())
        || text.trim().len() != text.len()
        || text.bytes().fold(false, |any, byte| any | !matches!(byte, b' '..=b'~'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_escaped_reversibly() {
        for (text, cell) in [
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("\tx", "'\tx"),
            ("'-1", "''-1"),
            ("'quoted'", "'quoted'"),
            ("a=b", "a=b"),
            ("", ""),
        ] {
            assert_eq!(escape_cell(text), cell);
            assert_eq!(unescape_cell(cell), text);
        }
    }

    #[test]
    fn numbers_and_dates_are_told_from_names() {
        for text in ["007", "1e5", "12345678901234567890", "1/2", "SEPT2", "true", "5%", "3:04 PM"]
        {
            assert!(looks_like_a_value(text.as_bytes()), "{text}");
        }
        for text in ["", "/", "order-17", "d-0123", "marketing", "7F000001"] {
            assert!(!looks_like_a_value(text.as_bytes()), "{text}");
        }
    }
}
