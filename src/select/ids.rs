//! Lists of ids, as people paste them from a ticket or save them from a spreadsheet.

use crate::archive::unescape_cell;

const TITLES: [&str; 6] = ["id", "ids", "msgid", "msgids", "messageid", "messageids"];
const SEPARATORS: [char; 3] = [',', ';', '\t'];

/// Reads one id a line, or a table with a column of ids. Blank lines, `# comments`, a heading, code
/// fences, and the quotes and empty cells that a spreadsheet adds are dropped.
pub fn parse_id_list(text: &str) -> Result<Vec<String>, String> {
    let mut ids: Vec<String> = Vec::new();
    let mut rest = text;
    for line in text.split_inclusive(['\n', '\r']) {
        let from_here = rest;
        rest = &rest[line.len()..];
        let cell = line.trim_matches(|c: char| c.is_whitespace() || SEPARATORS.contains(&c));
        if cell.is_empty() || is_remark(cell) {
            continue;
        }
        if !cell.split(SEPARATORS).any(is_title) {
            ids.push(unquoted(cell));
            continue;
        }
        // Sentences above a column's title are a heading. Anything else there is a list of its own.
        if ids.iter().all(|id| id.contains(' ')) {
            ids.clear();
        }
        if let Some(separator) = cell.chars().find(|c| SEPARATORS.contains(c)) {
            ids.extend(id_column(from_here, separator)?);
            break;
        }
    }
    Ok(ids)
}

fn id_column(table: &str, separator: char) -> Result<Vec<String>, String> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator as u8)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(table.as_bytes());
    let titles = reader.headers().map_err(|error| error.to_string())?;
    let columns: Vec<usize> = (0..titles.len()).filter(|at| is_title(&titles[*at])).collect();
    let [column] = columns[..] else {
        return Err("it is a table, and it is unclear which column has the ids".into());
    };
    let mut ids = Vec::new();
    for row in reader.records() {
        let row = row.map_err(|error| error.to_string())?;
        let id =
            row.get(column).filter(|id| !id.is_empty() && !is_title(id) && !is_remark(&row[0]));
        ids.extend(id.map(|id| unescape_cell(id).to_owned()));
    }
    // The CSV reader would take everything after an unclosed quote as one cell.
    if has_open_quote(table, separator) {
        return Err("it is a table, and a cell opens a quote that is never closed".into());
    }
    Ok(ids)
}

fn has_open_quote(table: &str, separator: char) -> bool {
    let (mut open, mut may_open) = (false, true);
    for c in table.chars() {
        (open, may_open) = match (c, open) {
            // A doubled quote closes the cell and opens it again.
            ('"', true) => (false, true),
            ('"', false) => (may_open, false),
            (_, true) => (true, false),
            (_, false) => (false, [separator, '\r', '\n'].contains(&c)),
        };
    }
    open
}

fn is_remark(text: &str) -> bool {
    ["# ", "```", "sep="].iter().any(|start| text.starts_with(start))
}

fn is_title(cell: &str) -> bool {
    let letters = cell.chars().filter(|c| !" _-\":".contains(*c)).map(|c| c.to_ascii_lowercase());
    TITLES.iter().any(|title| title.chars().eq(letters.clone()))
}

fn unquoted(cell: &str) -> String {
    match cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) => inner.replace("\"\"", "\"").trim().to_owned(),
        None => cell.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_as_people_save_them() {
        for text in [
            "a-1\nb 2\n",
            "  a-1 \r\n\r\n\tb 2\u{a0}",
            "a-1\rb 2\r",
            "Message ID\n\"a-1\"\n\"b 2\"\n",
            "Ticket 4711 refunds;;\nSaved on Monday;;\n;;\nmsgId;;\na-1;;\nb 2;;\n",
            "# from the ticket\na-1,\nb 2\n",
            "```text\na-1\nb 2\n```\n",
            "a-1\nid\nb 2\n",
            "sep=;\r\nnote;ID\r\n\"x;\ny\";a-1\r\n;\r\nz; b 2\r\n",
            "id,group,reason\na-1,orders,rejected\nb 2,orders,\n",
            "```\nid,note\na-1,5\" disk\n# checked, twice\nid,note\nb 2,\"\"\"\"\n```\n",
        ] {
            assert_eq!(parse_id_list(text).unwrap(), ["a-1", "b 2"], "{text:?}");
        }
    }

    #[test]
    fn a_table_with_two_columns_of_ids_is_refused() {
        assert!(parse_id_list("id,msgId\na,b\n").unwrap_err().contains("which column"));
    }

    #[test]
    fn an_open_quote_swallows_no_id() {
        assert!(parse_id_list("id,note\na,\"says 5\nb,x\n").unwrap_err().contains("quote"));
    }

    #[test]
    fn ids_that_were_escaped_for_a_spreadsheet_come_back() {
        assert_eq!(parse_id_list("id,group\n'-5,orders\n").unwrap(), ["-5"]);
    }
}
