//! Records that carry the marks of more than one death, or of none.

use dlqctl::model::{DeadLetter, Value, kafka, reset_framework_state};

use super::{read, samples, unread};

type Headers = Vec<(String, Vec<u8>)>;

pub fn set_headers(letter: &mut DeadLetter, headers: Headers) {
    let value = |(name, bytes): (String, Vec<u8>)| {
        let value = kafka::header_value(&name, Some(&bytes));
        (name.into(), value)
    };
    kafka::set_headers(letter, headers.into_iter().map(value).collect());
}

/// Returns a sample's headers without those that end in `left_out`, as if it had died in `topic`.
fn marks(file: &str, topic: &str, left_out: &str) -> Headers {
    let mut headers = samples::named(file).message.kafka_headers();
    headers.retain(|(name, _)| name != "tenant" && !name.ends_with(left_out));
    headers.iter_mut().filter(|it| it.1 == b"orders").for_each(|it| it.1 = topic.into());
    headers
}

fn letter(dlq: &str, headers: &[Headers]) -> DeadLetter {
    let mut letter = unread(&samples::named("spring-kafka"));
    (letter.dlq, letter.died_at) = (dlq.into(), Some(5));
    set_headers(&mut letter, headers.concat());
    letter
}

#[test]
fn the_latest_death_counts_and_a_replay_has_the_marks_of_none() {
    let (spring, connect) = (|it| marks("spring-kafka", it, "?"), marks("kafka-connect", "b", "?"));
    let smallrye = marks("smallrye", "s", "?");
    for (dlq, headers, topic) in [
        ("dlt", vec![spring("a"), connect.clone()], "b"),
        ("dlt", vec![connect.clone(), spring("a")], "a"),
        ("dlt", vec![spring("a"), connect, spring("c")], "c"),
        ("dlt", vec![smallrye.clone(), spring("a")], "a"),
        ("dead-letter-topic-s", vec![smallrye, spring("a")], "s"),
    ] {
        let mut letter = read(letter(dlq, &headers));
        assert_eq!(letter.topic, topic);
        reset_framework_state(&mut letter).unwrap();
        assert_eq!(letter.headers.0, []);
    }
}

#[test]
fn a_death_that_names_no_group_does_not_borrow_an_earlier_one() {
    let headers = [marks("spring-kafka", "a", "?"), marks("spring-kafka", "b", "group")];
    let letter = read(letter("dlt", &headers));
    assert_eq!((&*letter.topic, letter.group), ("b", None));
}

#[test]
fn the_headers_of_a_record_that_karafka_piped_are_the_applications() {
    let piped = marks("karafka", "a", "attempts");
    let mut letter = read(letter("dlt", &[marks("spring-kafka", "b", "?"), piped.clone()]));
    reset_framework_state(&mut letter).unwrap();
    assert_eq!((&*letter.topic, letter.headers.len()), ("b", piped.len()));
}

#[test]
fn a_timestamp_that_the_writer_kept_is_no_time_of_death() {
    for file in ["kafka-connect", "kafka-streams"] {
        let mut dead = letter("dlt", &[marks(file, "a", "?")]);
        let times = |letter: DeadLetter| (letter.born_at, letter.died_at);
        assert_eq!(times(read(dead.clone())), (Some(5), None));
        dead.native.set(kafka::LOG_APPEND_TIME, Value::Bool(true));
        assert_eq!(times(read(dead)), (None, Some(5)));
    }
}

#[test]
fn a_key_that_would_not_deserialize_gives_the_error() {
    let mut headers = marks("spring-kafka", "a", "cause-fqcn");
    for (name, _) in &mut headers {
        *name = name.replace("dlt-exception", "dlt-key-exception");
    }
    let error = read(letter("dlt", &[headers])).error.unwrap();
    assert!(error.contains("ListenerExecutionFailedException: Listener method"), "{error}");
}
