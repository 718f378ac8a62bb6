//! The table of frameworks, against its samples. Each broker's own tests send the samples through it.

mod kafka;
pub mod samples;

use std::collections::BTreeSet;

use dlqctl::broker::{Held, Receipt};
use dlqctl::model::{
    BrokerKind, DeadLetter, Fields, Fingerprint, Instant, STAMP_HEADER, Stamp, Value, content_id,
    framework_names, is_known_by_id_alone, own_id, read_framework_headers, reset_framework_state,
    task_of, trace_of,
};
use dlqctl::select::{Edit, LetterRow};
use serde_json::{Value as Json, json};

use self::samples::{Object, Sample};

fn fields(object: &Object) -> Fields {
    object.iter().map(|(name, value)| (name, Value::from_json(value))).collect()
}

fn object<'a>(fields: impl Iterator<Item = (&'a str, &'a Value)>) -> Object {
    fields.map(|(name, value)| (name.to_owned(), json!(value))).collect()
}

/// Returns the dead letter as its adapter gives it.
fn unread(sample: &Sample) -> DeadLetter {
    let (message, death) = (&sample.message, sample.dead_lettered.as_ref());
    let mut letter = DeadLetter {
        broker: Some(message.broker),
        dlq: message.dlq.clone(),
        group: death.map(|it| it.group.clone()),
        reason: death.map(|it| it.reason.clone()),
        topic: message.exchange.clone(),
        routing_key: message.routing_key.clone().filter(|_| !message.exchange.is_empty()),
        headers: fields(&message.headers),
        native: fields(&message.properties),
        body: message.body.clone().into(),
        ..DeadLetter::default()
    };
    letter.id = own_id(&letter);
    if message.broker == BrokerKind::Sqs {
        (letter.id, letter.record) = ("s-1".into(), Some("s-1".into()));
        letter.instance = "000000000000".into();
        letter.native.set("region", "us-east-1");
    }
    if message.broker == BrokerKind::Kafka {
        (letter.id, letter.record) = ("dlt-0@0".into(), Some("0@0".into()));
        kafka::set_headers(&mut letter, message.kafka_headers());
    }
    letter
}

/// An archive holds a letter that has been read, and that is read again.
fn read(mut letter: DeadLetter) -> DeadLetter {
    read_framework_headers(&mut letter);
    let once = letter.clone();
    read_framework_headers(&mut letter);
    assert_eq!(letter, once);
    letter
}

fn sample(file: &str) -> DeadLetter {
    unread(&samples::named(file))
}

fn died_in(group: &str, reason: &str, letter: DeadLetter) -> DeadLetter {
    read(DeadLetter { group: Some(group.into()), reason: Some(reason.into()), ..letter })
}

#[test]
fn every_row_has_a_sample_that_says_where_it_is_from() {
    let samples = samples::all();
    let rows: BTreeSet<&str> = samples.iter().map(|sample| &*sample.row).collect();
    assert_eq!(rows, framework_names().collect());
    for Sample { file, made, .. } in &samples {
        assert!(made.starts_with("by ") || made.starts_with("written "), "{file}");
    }
}

#[test]
fn every_sample_is_read_as_it_says() {
    for sample in samples::all() {
        let letter = read(unread(&sample));
        let DeadLetter { id, group, topic, reason, error, failures, .. } = &letter;
        sample.check_row(&json!({
            "id": id, "group": group, "topic": topic, "reason": reason, "error": error,
            "born_at": letter.born_at.map(Instant), "died_at": letter.died_at.map(Instant),
            "failures": failures,
        }));
        let expected = |name| sample.read.get(name).and_then(Json::as_str);
        assert_eq!(task_of(&letter).as_deref(), expected("task"), "{}", sample.file);
        let (trace, part) = (trace_of(&letter), expected("trace"));
        assert_eq!(trace.map(|it| part.is_some_and(|part| it.contains(part))), part.map(|_| true));
    }
}

#[test]
fn every_sample_is_replayed_as_it_says() {
    for sample in samples::all() {
        let mut letter = read(unread(&sample));
        if let Some(rewrite) = &sample.rewrite {
            let refusal = reset_framework_state(&mut letter.clone()).unwrap_err();
            assert!(refusal.contains(&format!("--rewrite '{rewrite}'")), "{refusal}");
            let held = Held::new(letter, Receipt(0));
            let edited = Edit::of_letter(rewrite).unwrap().apply(LetterRow::of(&held, None));
            letter = edited.unwrap_or_else(|why| panic!("{}: {why}", sample.file)).letter;
        }
        reset_framework_state(&mut letter).unwrap_or_else(|why| panic!("{}: {why}", sample.file));
        sample.check_replay(object(letter.headers_without_marks()), &letter.body);
        letter.native.remove("region");
        assert_eq!(object(letter.native.iter()), *sample.replayed_properties(), "{}", sample.file);
    }
}

#[test]
fn a_frameworks_id_changes_no_stored_digest_and_the_old_id_is_an_alias() {
    for sample in samples::all() {
        let (before, mut after) = (unread(&sample), unread(&sample));
        let alias = read_framework_headers(&mut after);
        assert_eq!(alias, Some(before.id.clone()).filter(|id| *id != after.id), "{}", sample.file);
        for digest in [Fingerprint::of, Fingerprint::of_id_and_body] {
            assert_eq!(digest(&after), digest(&before), "{}", sample.file);
        }
    }
}

#[test]
fn content_ids_leave_out_only_the_marks_that_they_always_have() {
    let id_without = |file, header| {
        let mut letter = sample(file);
        let whole = content_id(&letter);
        letter.headers.remove(header).unwrap();
        content_id(&letter) == whole
    };
    assert!(id_without("spring-cloud-stream", "x-exception-message"));
    assert!(!id_without("spring-cloud-stream", "retry-count"));
    assert!(!id_without("exception-message", "x-exception-message"));
    assert!(!id_without("rebus", "rbs2-delivery-count"));
}

#[test]
fn an_id_that_someone_wrote_into_an_archive_stays() {
    let mut letter = DeadLetter { id: "mine".into(), ..sample("celery") };
    assert_eq!(read_framework_headers(&mut letter).as_deref(), letter.headers.text("id"));
    assert_eq!(letter.id, "mine");
}

#[test]
fn headers_from_an_earlier_failure_do_not_redirect_a_message() {
    let group_after = |reason| died_in("billing", reason, sample("rebus")).group.unwrap();
    assert_eq!([group_after("rejected"), group_after("expired")], ["billing", "mail"]);
    assert_eq!(died_in("billing", "rejected", sample("rascal")).error, None);

    let routing_key = Some("audit.copy".into());
    let forwarded =
        DeadLetter { topic: "events".into(), routing_key, ..sample("spring-cloud-stream") };
    let letter = died_in("audit", "rejected", forwarded);
    assert_eq!((&*letter.topic, letter.routing_key.as_deref()), ("events", Some("audit.copy")));
}

#[test]
fn a_queue_that_a_parked_message_only_waited_in_is_never_its_group() {
    let group = |file| died_in("delay", "expired", sample(file)).group;
    assert_eq!([group("symfony"), group("spring-cloud-stream")], [Some("async".into()), None]);
    assert_eq!(group("dramatiq").unwrap(), "delay");
}

#[test]
fn a_profiles_group_is_only_for_a_message_that_names_none() {
    let letter = read(DeadLetter { group: Some("declared".into()), ..sample("rebus-sqs") });
    assert_eq!((letter.group.unwrap(), letter.error.is_some()), ("mail".into(), true));
}

#[test]
fn plain_names_mean_nothing_on_another_broker_and_a_ten_column_row_gets_no_group() {
    let mut letter = read(DeadLetter { broker: Some(BrokerKind::RabbitMq), ..sample("lambda") });
    reset_framework_state(&mut letter).unwrap();
    assert_eq!((&letter.error, letter.headers_without_marks().count()), (&None, 3));
    assert_eq!(read(DeadLetter { broker: None, ..sample("nservicebus") }).group, None);
}

#[test]
fn an_address_gives_the_queue_that_it_names() {
    let group = |file, header, value: &str| {
        let mut letter = sample(file);
        letter.headers.set(header, value);
        read(letter).group
    };
    let shared =
        group("masstransit-artemis", "MT-Fault-InputAddress", "activemq://h/bills%3A%3Aeu");
    assert_eq!(shared.unwrap(), "bills::eu");
    assert_eq!(group("wolverine", "original-destination", "rabbitmq://exchange/stock"), None);
    assert_eq!(group("eventbridge", "SCHEDULE_ARN", "arn:aws:scheduler"), None);
    assert_eq!(group("eventbridge", "TARGET_ARN", "arn:aws:sns:us-east-1:000000000000:t"), None);
    let fifo = DeadLetter { dlq: "billing_skipped.fifo".into(), ..sample("masstransit-skipped") };
    assert_eq!(read(fifo).group.unwrap(), "billing.fifo");
}

fn with_text(mut letter: DeadLetter, old: &str, new: &str) -> DeadLetter {
    let body = String::from_utf8(letter.body.to_vec()).unwrap();
    assert!(body.contains(old));
    letter.body = body.replace(old, new).into();
    read(letter)
}

#[test]
fn a_body_that_easynetq_has_damaged_is_refused() {
    let mut letter = with_text(sample("easynetq"), r#"{\"order\":1}"#, r"\u001f\ufffd\b");
    assert!(reset_framework_state(&mut letter).unwrap_err().contains("damaged"));
}

#[test]
fn a_deadline_that_lies_ahead_is_no_obstacle() {
    let mut task = sample("celery");
    task.headers.set("expires", "9000-01-01T00:00:00+00:00");
    assert_eq!(reset_framework_state(&mut task), Ok(None));
    let mut message = with_text(sample("dramatiq-too-old"), "30000", "9000000000000");
    assert_eq!(reset_framework_state(&mut message), Ok(None));
}

#[test]
fn a_stamp_is_found_where_a_framework_packed_it() {
    let stamp = "attempt=2;run=r";
    let encoded = base64_simd::STANDARD.encode_to_string(stamp);
    let header = format!(r#""{STAMP_HEADER}":"{encoded}","size""#);
    let report = with_text(sample("easynetq"), r#""size""#, &header);
    let mut packed = sample("nservicebus-sqs");
    let headers = json!({"NServiceBus.FailedQ": "q", "NServiceBus.ExceptionInfo.Message": "m", STAMP_HEADER: stamp});
    packed.headers.set("NServiceBus.AmazonSQS.Headers", headers.to_string());
    assert_eq!([report, read(packed)].map(|it| Stamp::of(&it).unwrap().attempt), [2, 2]);
}

#[test]
fn a_message_that_its_framework_writes_anew_is_known_by_its_id() {
    for file in ["dramatiq", "rebus-sqs", "nservicebus-sqs-wrapped"] {
        let mut letter = read(sample(file));
        assert!(is_known_by_id_alone(&letter), "{file}");
        reset_framework_state(&mut letter).unwrap();
        assert!(is_known_by_id_alone(&letter), "{file}");
    }
    assert!(!is_known_by_id_alone(&read(sample("celery"))));
}

#[test]
fn an_error_that_is_known_already_yields_only_to_a_framework_that_parked_the_message() {
    let error = |file| read(DeadLetter { error: Some("known".into()), ..sample(file) }).error;
    assert_eq!(
        ["exception-message", "spring-amqp"].map(|it| error(it).unwrap()),
        ["known", "no stock"]
    );
}

#[test]
fn a_body_that_is_cut_anywhere_causes_no_panic_and_is_not_changed() {
    for file in ["symfony-php", "wolverine-sqs", "sneakers-report", "celery-sqs"] {
        let whole = sample(file);
        for length in (0..whole.body.len() - 16).step_by(4) {
            let mut cut = read(DeadLetter { body: whole.body.slice(..length), ..whole.clone() });
            if reset_framework_state(&mut cut).is_ok() {
                assert_eq!(cut.body.len(), length, "{file}");
            }
        }
    }
}
