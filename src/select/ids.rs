//! Lists of ids, as people paste them from a ticket or save them from a spreadsheet.

const TITLES: [&str; 6] = ["id", "ids", "msgid", "msgids", "messageid", "messageids"];
const SEPARATORS: [char; 3] = [',', ';', '\t'];

/// One id a line. Blank lines, `# comments`, a column title, and the quotes and empty cells that a
/// spreadsheet adds are dropped.
pub fn parse_id_list(text: &str) -> Result<Vec<String>, String> {
    let mut ids = Vec::new();
    let mut titled = false;
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        let cell = line.trim_matches(|c: char| c.is_whitespace() || SEPARATORS.contains(&c));
        if cell.is_empty() || cell.starts_with("# ") {
            continue;
        }
        let cells: Vec<&str> = cell.split(SEPARATORS).collect();
        if ids.is_empty() && cells.len() > 1 && cells.iter().any(|cell| is_title(cell)) {
            return Err(format!("line {} starts a table with several columns", index + 1));
        }
        if !titled
            && ids.len() <= 1
            && is_title(cell)
            && ids.iter().all(|id: &String| id.contains(' '))
        {
            // A sentence above the column's title is a heading.
            ids.clear();
            titled = true;
            continue;
        }
        ids.push(unquoted(cell));
    }
    Ok(ids)
}

fn is_title(cell: &str) -> bool {
    let letters: String = cell.chars().filter(|c| !" _-\":".contains(*c)).collect();
    TITLES.iter().any(|title| title.eq_ignore_ascii_case(&letters))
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
            "Ticket 4711 refunds;;\n;;\nmsgId;;\na-1;;\nb 2;;\n",
            "# from the ticket\na-1,\nb 2\n",
        ] {
            assert_eq!(parse_id_list(text).unwrap(), ["a-1", "b 2"], "{text:?}");
        }
    }

    #[test]
    fn a_table_is_named_as_such() {
        assert!(parse_id_list("id,group\na,b\n").unwrap_err().contains("line 1"));
    }
}
