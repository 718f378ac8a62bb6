use super::*;
use crate::audit::Severity;

const DIALECTS: [Dialect; 4] =
    [Dialect::Artemis, Dialect::HornetQ, Dialect::JBossAs7, Dialect::WildFly];
const DLQ: &str = "jms.queue.DLQ";
const ORDERS: &str = "jms.queue.orders";

type Setting<'a> = (&'a str, &'a [(&'a str, &'a str)]);

const STOCK: Setting = ("#", &[("dead-letter-address", DLQ)]);
const NO_ADDRESS: &str = "artemis-no-dead-letter-address";
const CLOSED: Setting = ("#", &[("auto-create-queues", "false")]);
const FIX: Setting = (DLQ, &[("max-delivery-attempts", "-1")]);

fn file(dialect: Dialect, settings: &[Setting], queues: &str) -> String {
    let entries: String =
        settings.iter().map(|(name, values)| dialect.setting(name, values)).collect();
    let wrapped = format!("<address-settings>{entries}</address-settings>");
    match dialect {
        Dialect::Artemis => format!(
            r#"<configuration xmlns="urn:activemq"><core xmlns="urn:activemq:core">{wrapped}
            <addresses>{queues}</addresses></core></configuration>"#
        ),
        Dialect::HornetQ => {
            format!(r#"<configuration xmlns="urn:hornetq">{wrapped}{queues}</configuration>"#)
        }
        Dialect::JBossAs7 => format!(
            r#"<server xmlns="urn:jboss:domain:1.2"><profile>
            <subsystem xmlns="urn:jboss:domain:messaging:1.1"><hornetq-server>{wrapped}
            <jms-destinations>{queues}</jms-destinations></hornetq-server></subsystem></profile></server>"#
        ),
        Dialect::WildFly => format!(
            r#"<server xmlns="urn:jboss:domain:20.0"><profile>
            <subsystem xmlns="urn:jboss:domain:messaging-activemq:16.0">
            <server name="default">{entries}{queues}</server></subsystem></profile></server>"#
        ),
    }
}

fn servers(text: &str) -> Result<Vec<Server>, String> {
    parse_servers(text, Path::new("/nowhere/broker.xml"), Properties::default())
}

fn report_on(text: &str) -> Report {
    audit_servers(&servers(text).unwrap())
}

fn report(dialect: Dialect, settings: &[Setting]) -> Report {
    report_on(&file(dialect, settings, &[DLQ, ORDERS].map(|name| dialect.queue(name)).concat()))
}

/// Rules and subjects of the findings that are warnings or worse.
fn warnings(report: &Report) -> Vec<(&str, &str)> {
    let serious = report.findings.iter().filter(|finding| finding.severity >= Severity::Warning);
    serious.map(|finding| (finding.rule, finding.subject.as_str())).collect()
}

#[track_caller]
fn assert_warns(settings: &[Setting], expected: &[(&str, &str)]) {
    assert_eq!(warnings(&report(Dialect::Artemis, settings)), expected);
}

fn has(report: &Report, rule: &str) -> bool {
    report.findings.iter().any(|finding| finding.rule == rule)
}

#[test]
fn the_stock_loop_is_found_in_every_dialect_until_it_is_really_fixed() {
    let omitted: Setting = (DLQ, &[("redelivery-delay", "0")]);
    let emptied: Setting = (DLQ, &[("dead-letter-address", "")]);
    let narrowed: Setting = (ORDERS, STOCK.1);
    for dialect in DIALECTS {
        for looping in [&[STOCK][..], &[STOCK, omitted], &[omitted, STOCK]] {
            assert_eq!(
                warnings(&report(dialect, looping)),
                [("artemis-dlq-loop", DLQ)],
                "{dialect:?}"
            );
        }
        for fixed in [[STOCK, FIX], [STOCK, emptied]] {
            assert_eq!(warnings(&report(dialect, &fixed)), [], "{dialect:?} {fixed:?}");
        }
        // Only Artemis creates queues by default, and those are left with no dead-letter address.
        let exposed = (dialect == Dialect::Artemis).then_some((NO_ADDRESS, "#"));
        assert_eq!(warnings(&report(dialect, &[narrowed, omitted])), Vec::from_iter(exposed));
    }
}

#[test]
fn a_loop_with_a_consumer_is_an_error() {
    let text = file(Dialect::Artemis, &[STOCK], &Dialect::Artemis.queue(DLQ));
    let (mut configuration, _) = matching::resolve(&servers(&text).unwrap()[0]);
    configuration.queues[0].consumer_count = 1;
    assert_eq!(audit(&configuration).findings[0].severity, Severity::Error);
}

#[test]
fn a_cycle_is_reported_once() {
    let back: Setting = (DLQ, &[("dead-letter-address", ORDERS)]);
    assert_warns(&[STOCK, back], &[("artemis-dlq-cycle", DLQ)]);
    assert_warns(&[STOCK, (DLQ, &[back.1[0], FIX.1[0]])], &[]);
}

#[test]
fn a_missing_address_or_queue_loses_messages() {
    let to = |address| [("dead-letter-address", address)];
    assert_warns(&[STOCK, FIX, (ORDERS, &to(""))], &[("artemis-no-dead-letter-address", ORDERS)]);
    let nowhere = [STOCK, FIX, (ORDERS, &to("nowhere"))];
    assert_warns(&nowhere, &[("artemis-no-dead-letter-queue", ORDERS)]);
    let lost =
        report(Dialect::Artemis, &nowhere).routes.into_iter().find(|route| route.from == ORDERS);
    assert_eq!(lost.unwrap().to, None);
    let automatic = [to("nowhere")[0], ("auto-create-dead-letter-resources", "true")];
    assert_warns(&[STOCK, FIX, (ORDERS, &automatic)], &[]);
}

#[test]
fn a_dlq_that_drops_blocks_or_expires() {
    let cases: [(&[(&str, &str)], &str); 5] = [
        (&[("address-full-policy", "DROP")], "artemis-dlq-drops"),
        (&[("page-full-policy", "DROP"), ("page-limit-bytes", "1G")], "artemis-dlq-drops"),
        (&[("address-full-policy", "BLOCK"), ("max-size-bytes", "10 MiB")], "artemis-dlq-blocks"),
        (&[("address-full-policy", "FAIL"), ("max-size-messages", "5")], "artemis-dlq-blocks"),
        (&[("expiry-delay", "60000")], "artemis-dlq-expires"),
    ];
    for (values, rule) in cases {
        assert_warns(&[STOCK, (DLQ, &[FIX.1, values].concat())], &[(rule, DLQ)]);
        assert_warns(&[STOCK, FIX, (ORDERS, values)], &[]);
    }
}

#[test]
fn a_dlq_declared_to_leak() {
    let cases = [
        (r#"ring-size="3">"#, "artemis-dlq-drops"),
        (r#"purge-on-no-consumers="true">"#, "artemis-dlq-drops"),
        ("><durable>false</durable>", "artemis-dlq-not-durable"),
    ];
    for (rest, rule) in cases {
        let queue = format!(
            r#"<address name="{DLQ}"><anycast><queue name="q" {rest}</queue></anycast></address>"#
        );
        assert_eq!(
            warnings(&report_on(&file(Dialect::Artemis, &[STOCK, FIX], &queue))),
            [(rule, DLQ)]
        );
    }
}

#[test]
fn a_filter_on_the_only_dlq_is_judged_or_named() {
    let with = |filter: &str| {
        let dlq = Dialect::Artemis.queue(DLQ);
        let dlq = dlq.replace("/>", &format!(r#"><filter string="{filter}"/></queue>"#));
        report_on(&file(Dialect::Artemis, &[CLOSED, (ORDERS, STOCK.1), FIX], &dlq))
    };
    let foreign = with("_AMQ_ORIG_ADDRESS = 'other'");
    assert_eq!(warnings(&foreign), [("artemis-no-dead-letter-queue", ORDERS)]);
    assert!(with("colour = 'red'").skipped[0].what.contains("filters"));
}

#[test]
fn growth_and_endless_redelivery_are_noted() {
    let sound = report(Dialect::Artemis, &[STOCK, FIX]);
    assert!(has(&sound, "artemis-dlq-unbounded") && !has(&sound, "artemis-unlimited-attempts"));
    let bounded = [FIX.1[0], ("page-full-policy", "FAIL"), ("page-limit-messages", "9")];
    let other = report(Dialect::Artemis, &[STOCK, (DLQ, &bounded), (ORDERS, FIX.1)]);
    assert!(!has(&other, "artemis-dlq-unbounded") && has(&other, "artemis-unlimited-attempts"));
}

#[test]
fn no_limit_on_attempts_is_offered_where_it_might_discard_messages() {
    let unknown: &[_] = &[("dead-letter-address", "${dla}"), FIX.1[0]];
    let inherited: &[_] = &[STOCK.1[0], FIX.1[0]];
    let heir: Setting = (ORDERS, &[("dead-letter-address", "")]);
    for (settings, subject) in
        [([STOCK, (ORDERS, unknown)], ORDERS), ([("#", inherited), heir], "#")]
    {
        let findings = report(Dialect::Artemis, &settings).findings;
        let finding = findings.iter().find(|finding| finding.subject == subject).unwrap();
        assert_eq!((finding.rule, &*finding.fix), ("artemis-unlimited-attempts", ""));
    }
}

#[test]
fn of_two_equal_matches_artemis_keeps_the_first_and_hornetq_the_last() {
    let twice = [STOCK, FIX, (DLQ, &[("redelivery-delay", "1")])];
    assert_warns(&twice, &[("artemis-duplicate-match", DLQ)]);
    assert!(has(&report(Dialect::HornetQ, &twice), "artemis-dlq-loop"));
}

#[test]
fn wildcards_differ_by_dialect() {
    let fixes =
        |dialect, pattern| !has(&report(dialect, &[STOCK, (pattern, FIX.1)]), "artemis-dlq-loop");
    let cases = [
        ("jms.queue.DLQ.#", true, false),
        ("jms.queue.D#", false, true),
        ("jms.*.DLQ", true, true),
        ("jms.*", false, false),
        ("jms.#", true, true),
    ];
    for (pattern, artemis, hornetq) in cases {
        let found = DIALECTS.map(|dialect| fixes(dialect, pattern));
        assert_eq!(found, [artemis, hornetq, hornetq, artemis], "{pattern}");
    }
}

#[test]
fn single_word_patterns_beat_longer_ones_and_ties_are_reported() {
    let ten: &[_] = &[("max-delivery-attempts", "10")];
    assert_warns(&[STOCK, ("jms.queue.#", ten), ("*.*.*", FIX.1)], &[]);
    let crossed = [STOCK, ("jms.*.DLQ", FIX.1), ("*.queue.DLQ", ten)];
    assert_warns(&crossed, &[]);
    assert_eq!(warnings(&report(Dialect::HornetQ, &crossed)), [("artemis-ambiguous-match", DLQ)]);
}

#[test]
fn custom_wildcards_and_literals() {
    let syntax = "<wildcard-addresses><delimiter>/</delimiter><any-words>@</any-words>
        </wildcard-addresses><literal-match-markers>()</literal-match-markers><addresses>";
    let with = |settings: &[Setting]| {
        let text = file(Dialect::Artemis, settings, &Dialect::Artemis.queue(DLQ));
        has(&report_on(&text.replace("<addresses>", syntax)), "artemis-dlq-loop")
    };
    let all: Setting = ("@", STOCK.1);
    assert_eq!(
        [with(&[STOCK]), with(&[all]), with(&[all, ("(jms.queue.DLQ)", FIX.1)])],
        [false, true, false]
    );
}

#[test]
fn what_the_file_leaves_open_is_said() {
    let values =
        [("dead-letter-address", "${dla:${other:jms.queue.DLQ}}"), ("max-size-bytes", "${size}")];
    let open = report(Dialect::WildFly, &[("#", &values)]);
    assert!(has(&open, "artemis-dlq-loop"));
    assert!(open.unchecked.iter().any(|note| note.contains("${size}")), "{:?}", open.unchecked);
    let misspelt = report(Dialect::Artemis, &[("#", &[("address-full-policy", "drop")])]);
    assert!(misspelt.unchecked.iter().any(|note| note.contains("address-full-policy")));
    let include = r#"<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="more.xml"/>"#;
    let partial =
        report_on(&file(Dialect::Artemis, &[], &(Dialect::Artemis.queue(ORDERS) + include)));
    assert_eq!(warnings(&partial), []);
    assert!(partial.unchecked[0].contains("more.xml"));
}

#[test]
fn hornetq_queues_come_from_the_file_beside_it() {
    let folder = tempfile::tempdir().unwrap();
    let main = folder.path().join("hornetq-configuration.xml");
    let text = file(Dialect::HornetQ, &[(ORDERS, STOCK.1), FIX], "");
    std::fs::write(&main, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    let alone = audit_file(&main, &[]).unwrap();
    assert_eq!((warnings(&alone), alone.unchecked.len()), (vec![], 1));
    let jms = format!(
        r#"<configuration xmlns="urn:hornetq">{}</configuration>"#,
        Dialect::HornetQ.queue(ORDERS)
    );
    std::fs::write(folder.path().join("hornetq-jms.xml"), jms).unwrap();
    let both = audit_file(&main, &[]).unwrap();
    assert_eq!(warnings(&both), [("artemis-no-dead-letter-queue", ORDERS)]);
    assert_eq!(both.unchecked, [""; 0]);
}

#[test]
fn bad_xml_is_named_by_place() {
    let why = |text: &str| servers(text).err().unwrap();
    assert!(why("<a>\n  <b></c>\n</a>").contains("line 2, column 6"));
    assert!(why("<a>\n<b>").contains("line 2, column 4"));
    assert!(why("<project/>").contains("no Artemis or HornetQ broker"));
    assert!(why(&"<a>".repeat(100_000)).contains("nest"));
}
