use super::*;

fn ids(text: &str, choice: &RowChoice) -> Result<Vec<String>, String> {
    let listed = parse_id_list(text, choice).map_err(|error| error.message)?;
    Ok(listed.into_iter().map(|listed| listed.id).collect())
}

fn all(text: &str) -> Result<Vec<String>, String> {
    ids(text, &RowChoice::AllUnlessMarked)
}

fn marked(text: &str) -> Result<Vec<String>, String> {
    ids(text, &RowChoice::MarkedIn("send again".into()))
}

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
        "# from Anna\nid\na-1\n# from Bo\nid\nb 2\n",
        "id,country\na-1,ID\nb 2,DE\n",
        "Refunds,\nid,note\na-1,\nb 2,\n",
        "id\na-1\n\"\"\nb 2\n",
        "a-1\n\u{feff}b 2\n",
        "id,who\na-1,x1\n\u{feff}id,who\nb 2,x2\n",
        "who,Message\u{a0}ID\nAnna,a-1\nBo,b 2\nTotal,\n",
        "| id | who |\n|---|:--|\n| a-1 | Anna |\n| b 2 | Bo |\n",
        " who  | id\n------+----\n Anna | a-1\n Bo   | b 2\n(2 rows)\n",
        "Message IDs;\n;\norder;id\n17;a-1\n18;b 2\n",
    ] {
        assert_eq!(all(text).unwrap(), ["a-1", "b 2"], "{text:?}");
    }
}

#[test]
fn a_table_with_two_columns_of_ids_is_refused() {
    assert!(all("id,msgId\na,b\n").unwrap_err().contains("which column"));
}

#[test]
fn a_row_or_a_list_whose_meaning_is_unclear_is_named() {
    for (text, why) in [
        ("who,id\nAnna,a\nb\n", "row 3 has too few cells"),
        ("who,id\nAnna,a\nwho;id\nBo;b\n", "row 3 has too few cells"),
        ("Replay these\nwho,id\nAnna,a\n,\nSkip,\nwho,id\nBo,b\n", "row 5 is the heading"),
        ("id,who\na,Anna\nDo not replay\nid,who\nb,Bo\n", "row 3 is the heading"),
        ("Replay these\nid\na\nDo not replay\nid\nb\n", "\"Do not replay\" is the heading"),
        ("id,who\na,Anna\nRefunded\nid,who\nb,Bo\n", "row 3 is the heading"),
        ("|id|who|\n|a|Anna|\n# Do not replay\n|id|who|\n|b|Bo|\n", "row 3 is the heading"),
        ("id\na\nSkip:\nid\nb\n", "\"Skip:\" is the heading"),
        ("id\na\nDo not replay\nid,who\nb,Bo\n", "\"Do not replay\" is the heading"),
        ("{\"id\":\"a\"}\n", "it is JSON"),
        ("[\n{\"id\":\"a\"}\n]\n", "it is JSON"),
    ] {
        assert!(all(text).unwrap_err().contains(why), "{text:?}");
    }
}

#[test]
fn an_open_quote_swallows_no_id() {
    assert!(all("id,note\na,\"says 5\nb,x\n").unwrap_err().contains("quote"));
}

#[test]
fn ids_that_were_escaped_for_a_spreadsheet_come_back() {
    for text in ["id,group\n'-5,orders\n'007,orders\n", "id\n'-5\n'007\n"] {
        assert_eq!(all(text).unwrap(), ["-5", "007"]);
    }
}

#[test]
fn each_spelling_of_yes_and_no() {
    for yes in ["yes", "YES", "y", "Y", "x", " X ", "true", "TRUE", "1", "1.0", "\"Yes\""] {
        for no in [",no", ",NO", ",n", ",False", ",0", ",0.0", ",", ", ", ""] {
            assert_eq!(marked(&format!("id,send again\na{no}\nb,{yes}")).unwrap(), ["b"]);
        }
    }
}

#[test]
fn marked_sheets_as_people_save_them() {
    for text in [
        "id,send again\na,x\nb,\nc,x\n",
        "Send  Again? ;ID\r\nx;a\r\n;b\r\n;\r\n\r\nx;c",
        "id\t\"Send\nagain\"\ta, b, c\ra\tx\rb\rc\tx\r",
        "Refunds;;\n;;\n\"total, net\";id;SEND_AGAIN\n1,50;a;x\n2,50;b;no\n3,50;c;x\n",
        "sep=;\nid;send again\na;x\nid;send again\nc;x\n",
        "id,send again\na,x\nMessage IDs\nMsgId,Send Again,\nc,x\n",
        "note,id,send again\n# 2 urgent,a,x\n# checked,,\n,c,x\n",
    ] {
        assert_eq!(marked(text).unwrap(), ["a", "c"], "{text:?}");
    }
}

#[test]
fn an_unclear_mark_is_named_by_the_row_that_a_spreadsheet_shows() {
    for (text, row) in [
        ("id,send again\na,maybe", 2),
        ("id,send again\r\na,x\r\n\r\n,\r\nb,maybe\r\n\r\n", 5),
        ("Refunds\n\nid,note,send again\na,\"one\ntwo\",x\nb,\"three\nfour\",maybe\n", 5),
        ("sep=;\n\"Refunds\nof May\";\nid;send again\na;maybe\n", 3),
    ] {
        let error = marked(text).unwrap_err();
        assert!(error.starts_with(&format!("row {row} has \"maybe\"")), "{text:?}: {error}");
    }
}

#[test]
fn marks_that_cannot_be_followed_are_refused() {
    for (text, why) in [
        ("id,send again\na,no\nb,\n", "no row is marked"),
        ("id,send again\n", "no row is marked"),
        ("a\nb\n", "no table"),
        ("id,replay\na,x\n", "no column"),
        ("id,Send again,SEND AGAIN\na,x,\n", "several columns"),
        ("id,send again\na,x\n,x\n", "row 3 is marked, but has no id"),
        ("id,send again\na,x\nb,x\na,\n", "rows 2 and 4"),
        ("id,total,send again\na,12,1,no\n", "row 2 has more cells"),
        ("id,total,send again\na,12,1,\n", "row 2 has more cells"),
        ("id,total,send again,\nb,5,x,\na,12,0,yes\n", "row 3 has more cells"),
        ("id,order,send again\na,7,x\nid,send again,order\nb,no,1\n", "row 3 starts a table"),
        ("note,id,send again\n,a,x\n# 2 urgent,,x\n", "row 3 is marked, but has no id"),
        ("id,send again\na,x\nb;x\n", "row 3 may have another separator"),
        ("id,send again\na,ok\n", "row 2 has \"ok\""),
        ("id,send again\na,x\nb,Yes please\n", "row 3 has \"Yes please\""),
        ("id,send again\na,1.5\n", "row 2 has \"1.5\""),
    ] {
        assert!(marked(text).unwrap_err().contains(why), "{text:?}");
    }
}

#[test]
fn a_sheet_with_marks_is_taken_whole_only_on_request() {
    for text in [
        "id,go\na,yes\nb,NO\n",
        "id,go\na,x\nb,\n",
        "id,go\na,TRUE\nb,maybe\n",
        "id,go\na,1\nb,0\n",
        "id,go\na,1\nb\n",
        "id,go\na,✓\nb,\n",
        "id,\na,x\nb,\n",
        "id,group\na,orders,x\nb,orders\n",
        "id,refund?\na,\nb,\n",
        "id,Replay\na\nb\n",
        "id,status\na,1\nb,0\n",
        "id,process\na,1\nb,0\n",
        "id,resent\na,yes\nb,no\n",
        "id,resent\na,1\nb,0\n",
        "id,go\na,1.0\nb,0.0\n",
        "id;go\na;1,00\nb;0,00\n",
        "id,go\na,1\nb,?\n",
        "id,go\na,ok\nb,\n",
        "id,go\na,*\nb,\n",
        "id,go\na,+\nb,-\n",
        "id,go\na,○\nb,×\n",
        "id,go\na,是\nb,否\n",
        "id,go\na,Да\nb,Нет\n",
        "id,go\na,Yes please\nb,No - refunded\n",
        "id,go\na,\nb,\"No, refunded\"\n",
    ] {
        assert!(all(text).unwrap_err().contains("seem to be marked"), "{text:?}");
        assert_eq!(ids(text, &RowChoice::All).unwrap(), ["a", "b"]);
    }
}

#[test]
fn data_is_not_taken_for_marks() {
    let text = "id,resent,redrives,failures,caveat,retry_count,items,shop,tier,note\n\
        a,true,0,1,,0,1,1,A,\nb,false,1,,,1,0,1,B,called back\n";
    assert_eq!(all(text).unwrap(), ["a", "b"]);
    let text = "id,currency,country,product\na,€,SI,SIM card\nb,$,DE,Router\n";
    assert_eq!(all(text).unwrap(), ["a", "b"]);
}

#[test]
fn ids_are_not_read_from_another_column() {
    assert!(all("total,id\n5,a-1\n12,50,b-2\n").unwrap_err().contains("row 3 has more cells"));
    assert!(all("id,order\na,17\norder,id\n18,b\n").unwrap_err().contains("row 3 starts a table"));
    assert_eq!(all("id,note\na,late, twice\n").unwrap(), ["a"]);
}

#[test]
fn a_marked_row_stands_for_one_message_in_its_dlq() {
    let listed =
        parse_id_list("id,dlq,go\na,,x\nb,one,x\nc,,x\n", &RowChoice::MarkedIn("go".into()));
    let mut rows = MarkedRows::new(&listed.unwrap(), &["c".into()]);
    let messages =
        [("a", "one"), ("b", "one"), ("c", "one"), ("c", "one"), ("a", "two"), ("b", "one")];
    let taken = messages.map(|(id, dlq)| rows.take([id.to_owned()].iter(), dlq).is_ok());
    assert_eq!((taken, rows.outnumbered()), ([true, true, true, true, false, false], Some("a")));
}
