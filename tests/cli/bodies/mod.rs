//! Bodies that Python's libraries wrote are searched, grouped and rewritten.

mod registry;
mod shop;

use dlqctl::broker::{Held, Receipt};
use dlqctl::model::{DeadLetter, Decoder, DecoderRule, LazyContent, Schema};
use dlqctl::select::{Edit, LetterRow};

use crate::sample::{letter, shell_with};
use crate::selectors::{ids, ids_of_partial};
use crate::support::{Shell, closed_port};

const AVRO: &str = include_str!("shop.avsc");
const CONFIG: &str = "config/dlqctl/config.toml";

/// Returns a shell with the schemas, and an archive of `bodies` whose ids count 0, 1, 2 in turn.
async fn shell_of(bodies: &[Vec<u8>]) -> Shell {
    let numbered = bodies.iter().zip(["0", "1", "2"].into_iter().cycle());
    let shell = shell_with(numbered.map(|(body, id)| letter(id, body.clone())).collect()).await;
    shell.write("shop.proto", shop::PROTO);
    shell.write("shop.avsc", AVRO);
    shell
}

/// Checks the three orders in each of `formats`, and returns the shell and the bodies.
async fn finds_and_groups(formats: &[&str], options: &[&str]) -> (Shell, Vec<Vec<u8>>) {
    let bodies = shop::bytes(&[&["write"], formats].concat()).await;
    let shell = shell_of(&bodies).await;
    for (selector, id) in [
        (["--grep", "12345"], "1"),
        (["--where", ".payload.order_id == 9007199254740993"], "0"),
        (["--where", ".body.discount == 0 and .body.order_id < 20000"], "1"),
    ] {
        let found = ids(&shell, &[&selector, options].concat()).await;
        assert_eq!(found, vec![id; formats.len()].join(" "), "{selector:?}");
    }
    let by = ["summary", "--file", "dead.csv", "--by", ".payload.currency"];
    let top = shell.json(&[&by, options].concat()).await["causes"][0].take();
    assert_eq!((&top["id"], &top["count"]), (&"EURO".into(), &(2 * formats.len()).into()));
    (shell, bodies)
}

/// Mends the second order in each format, and has the application read it.
async fn rewrites(formats: &[&str], bodies: &[Vec<u8>], schema: Option<Schema>) {
    let decoder = Decoder::new(Vec::from_iter(schema.map(|it| DecoderRule::new(None, || Ok(it)))));
    let edit = Edit::of_letter(r#".payload.currency = "EUR" | .payload.discount += 1"#).unwrap();
    for (format, orders) in formats.iter().zip(bodies.chunks(3)) {
        let mut held = Held::new(letter("1", orders[1].clone()), Receipt(0));
        held.content = LazyContent::new(decoder.clone());
        let mended = edit.apply(LetterRow::of(&held, None)).unwrap().letter.body;
        let (mut expected, got) =
            tokio::join!(shop::read(format, &orders[1]), shop::read(format, &mended));
        (expected["currency"], expected["discount"]) = ("EUR".into(), 1.into());
        assert_eq!(got, expected, "{format}");
    }
}

#[tokio::test]
#[ignore = "needs Python's libraries: run scripts/test"]
async fn formats_that_describe_themselves_need_no_options() {
    let formats = [
        "json+gzip",
        "json+zlib+base64",
        "msgpack+zstd",
        "msgpack+base64",
        "container",
        "deflated_container+base64",
    ];
    let (_, bodies) = finds_and_groups(&formats, &[]).await;
    rewrites(&formats, &bodies, None).await;
}

#[tokio::test]
#[ignore = "needs Python's libraries: run scripts/test"]
async fn protobuf_is_read_by_a_proto_file_or_a_descriptor_set() {
    let formats = ["protobuf", "protobuf+base64", "protobuf+gzip+base64", "protobuf+schema_2"];
    let (shell, bodies) = finds_and_groups(&formats, &["--proto", "shop.proto"]).await;
    let schema = Schema::protobuf(&[shell.path("shop.proto")], &[], None).unwrap();
    rewrites(&formats, &bodies, Some(schema)).await;

    assert_eq!(ids(&shell, &["--proto", "shop.proto", "--grep", "urgent"]).await, "2 2 2 2");
    shell.write("SAVED.PROTO", format!("\u{feff}{}", shop::PROTO));
    assert_eq!(ids(&shell, &["--proto", "SAVED.PROTO", "--grep", "urgent"]).await, "2 2 2 2");
    shell.write("shop.binpb", shop::bytes(&["descriptors"]).await.remove(0));
    let newer =
        ["--proto", "shop.binpb", "--proto-message", "Order", "--where", r#".body.note == "gift""#];
    assert_eq!(ids(&shell, &newer).await, "0 0 0 0");
}

#[tokio::test]
#[ignore = "needs Python's libraries: run scripts/test"]
async fn avro_is_read_by_a_schema_file() {
    let formats = ["avro", "avro+base64", "avro+single_object", "avro+schema_1+gzip"];
    let (shell, bodies) = finds_and_groups(&formats, &["--avro", "shop.avsc"]).await;
    rewrites(&formats, &bodies, Some(Schema::avro(&shell.path("shop.avsc"), &[]).unwrap())).await;
    let exact = ".body.total == -19.9 and .body.at == 1772323200000 and .body.discount > 0";
    assert_eq!(ids(&shell, &["--avro", "shop.avsc", "--where", exact]).await, "2 2 2 2");
}

#[tokio::test]
#[ignore = "needs Python's libraries: run scripts/test"]
async fn a_decoder_command_is_started_once_and_only_if_a_body_is_read() {
    let command = format!("'{}' '{}' serve", shop::PYTHON, shop::SCRIPT);
    let (shell, bodies) = finds_and_groups(&["json+bzip2"], &["--decoder-command", &command]).await;
    rewrites(&["json+bzip2"], &bodies, Some(Schema::command(&command))).await;
    for (by, starts) in [(".payload.currency", 1), (".group", 0)] {
        let summary = ["summary", "--file", "dead.csv", "--decoder-command", &command, "--by", by];
        assert_eq!(shell.run(&summary).await.exits(0).stderr.matches("started").count(), starts);
    }
    assert_eq!(ids_of_partial(&shell, &["--grep", "12345"], "bzip2").await, "");
}

#[tokio::test]
async fn a_body_that_does_not_fit_is_unjudged() {
    let shell = shell_of(&[b"\x08\x07".into(), b"\x28\x07".into()]).await;
    let selector = ["--proto", "shop.proto", "--where", ".body.discount == 0"];
    assert_eq!(ids_of_partial(&shell, &selector, "none of the fields of shop.Order").await, "0");
    let dying = ["--decoder-command", "exit 7", "--grep", "7"];
    assert_eq!(ids_of_partial(&shell, &dying, "without answering").await, "");
}

#[tokio::test]
async fn a_profile_gives_each_dlq_its_schema_and_an_option_overrides_it() {
    let in_dlq = |dlq: &str, body: &[u8]| DeadLetter { dlq: dlq.into(), ..letter(dlq, body) };
    let shell =
        shell_with(vec![in_dlq("orders.dlq", b"\x08\x07"), in_dlq("counts", b"\x0e")]).await;
    shell.write("config/dlqctl/shop.proto", shop::PROTO);
    shell.write("config/dlqctl/long.avsc", r#""long""#);
    let profile = |decoders| {
        format!(
            "[profiles.prod]\nbroker = 'amqp://127.0.0.1:{}'\ndecoders = [{decoders}]",
            closed_port()
        )
    };
    let broken = "{ dlq = 'other', proto = 'gone.proto' }";
    let decoders = format!(
        "{broken}, {{ dlq = 'orders.*', proto = ['shop.proto'] }}, {{ avro = 'long.avsc' }}"
    );
    shell.write(CONFIG, profile(decoders));
    assert_eq!(ids(&shell, &["-b", "prod", "--grep", "7"]).await, "orders.dlq counts");
    let overridden = ["-b", "prod", "--grep", "7", "--avro", "config/dlqctl/long.avsc"];
    assert_eq!(ids_of_partial(&shell, &overridden, "Avro schema").await, "counts");

    for (entry, why) in [("{ dlq = 'a' }", "exactly one of"), ("{ protos = 'a' }", "unknown field")]
    {
        shell.write(CONFIG, profile(entry.into()));
        shell.run(&["query", "--file", "dead.csv", "-b", "prod"]).await.exits(2).says(why);
    }
}

#[tokio::test]
async fn a_schema_that_cannot_be_used_stops_the_run_before_it_reads() {
    let shell = shell_of(&[]).await;
    for (options, why) in [
        (&["--proto", "gone.proto"][..], "cannot read gone.proto"),
        (&["--proto", "shop.proto", "--proto-message", "Ordr"], "it has [shop.Order]"),
        (&["--avro", "shop.proto"], "it is not JSON"),
        (&["--avro", "shop.avsc", "--proto", "shop.proto"], "only one of"),
        (&["--schema-registry", "registry"], "not a URL"),
    ] {
        shell.run(&[&["query", "--file", "dead.csv"], options].concat()).await.exits(2).says(why);
    }
}
