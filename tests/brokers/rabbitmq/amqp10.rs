//! An application that speaks AMQP 1.0, through fe2o3-amqp's own client.

use fe2o3_amqp::connection::ConnectionHandle;
use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::sasl_profile::SaslProfile;
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::types::messaging::annotations::OwnedKey;
use fe2o3_amqp::types::messaging::{
    AmqpSequence, AmqpValue, ApplicationProperties, Body, Data, Footer, Header, Message,
    MessageAnnotations, MessageId, Properties,
};
use fe2o3_amqp::types::primitives::{Binary, SimpleValue, Symbol, Value};
use fe2o3_amqp::{Connection, Receiver, Sender, Session};

use super::app::App;
use super::fixture::{DLQ, EXCHANGE, KEY, SIBLING, WORK};
use crate::support::PATIENCE;

pub type Wire = Message<Body<Value>>;

pub struct Client {
    connection: ConnectionHandle<()>,
    session: SessionHandle<()>,
}

impl Client {
    pub async fn open(app: &App) -> Self {
        // fe2o3-amqp cannot decode the broker's array of deaths, so it gets the same bytes as binary.
        let url =
            crate::relay::swapping(&app.url(), b"x-opt-deaths\xe0", b"x-opt-deaths\xa0").await;
        let url = crate::relay::swapping(&url, b"x-opt-deaths\xf0", b"x-opt-deaths\xb0").await;
        let url = url::Url::parse(&url).unwrap();
        let stream =
            tokio::net::TcpStream::connect(("127.0.0.1", url.port().unwrap())).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let (username, password) = (url.username().into(), url.password().unwrap().into());
        let vhost = format!("vhost:{}", app.vhost);
        let builder = Connection::builder().container_id("application").hostname(&*vhost);
        let builder = builder.sasl_profile(SaslProfile::Plain { username, password });
        let mut connection = builder.open_with_stream(stream).await.unwrap();
        Self { session: Session::begin(&mut connection).await.unwrap(), connection }
    }

    pub async fn send(&mut self, address: &str, messages: Vec<Wire>) {
        let mut sender = Sender::attach(&mut self.session, "out", address).await.unwrap();
        let mut outcomes = Vec::new();
        for message in messages {
            outcomes.push(sender.send_batchable(message).await.unwrap());
        }
        for outcome in outcomes {
            assert!(outcome.await.unwrap().is_accepted());
        }
        sender.close().await.unwrap();
    }

    /// Receives exactly `count`, and accepts or rejects them.
    pub async fn receive(&mut self, queue: &str, count: usize, accept: bool) -> Vec<Wire> {
        let builder = Receiver::builder().name("in").source(format!("/queues/{queue}"));
        let mut receiver =
            builder.credit_mode(CreditMode::Manual).attach(&mut self.session).await.unwrap();
        receiver.set_credit(count as u32).await.unwrap();
        let mut messages = Vec::new();
        for _ in 0..count {
            let receiving = tokio::time::timeout(PATIENCE, receiver.recv::<Body<Value>>());
            let delivery = receiving.await.expect("too few arrive").unwrap();
            match accept {
                true => receiver.accept(&delivery).await.unwrap(),
                false => receiver.reject(&delivery, None).await.unwrap(),
            }
            messages.push(delivery.into_message());
        }
        receiver.close().await.unwrap();
        messages
    }

    pub async fn close(mut self) {
        self.session.end().await.unwrap();
        self.connection.close().await.unwrap();
    }
}

impl App {
    /// Has a 1.0 consumer of the work queue reject these. Returns them as it saw them.
    pub async fn fail_amqp10(&self, messages: Vec<Wire>) -> Vec<Wire> {
        let (count, before) = (messages.len(), self.depth(DLQ).await);
        let mut client = Client::open(self).await;
        client.send(&format!("/exchanges/{EXCHANGE}/{KEY}"), messages).await;
        let seen = client.receive(WORK, count, false).await;
        client.receive(SIBLING, count, true).await;
        client.close().await;
        self.reaches(DLQ, before + count).await;
        seen
    }

    pub async fn take_amqp10(&self, queue: &str, count: usize) -> Vec<Wire> {
        let mut client = Client::open(self).await;
        let messages = client.receive(queue, count, true).await;
        client.close().await;
        messages
    }
}

fn data(text: &str) -> Data {
    Data(Binary::from(text.as_bytes()))
}

/// A durable message with this body and nothing else.
pub fn bare(body: &str) -> Wire {
    let header = Header { durable: true, ..Header::default() };
    Message::builder().header(header).body(Body::Data(vec![data(body)].into())).build()
}

pub fn with_properties(body: &str, properties: Properties) -> Wire {
    Wire { properties: Some(properties), ..bare(body) }
}

pub fn with_property(body: &str, name: &str, value: impl Into<SimpleValue>) -> Wire {
    let properties = ApplicationProperties::builder().insert(name, value).build();
    Wire { application_properties: Some(properties), ..bare(body) }
}

pub fn with_subject(body: &str) -> Wire {
    with_properties(body, Properties::builder().subject("created").build())
}

/// The broker ends the connection of a 0-9-1 consumer over it.
pub fn with_uuid(body: &str) -> Wire {
    with_property(body, "trace", SimpleValue::Uuid([7; 16].into()))
}

fn with_annotation(body: &str, name: &str, value: Value) -> Wire {
    let annotations = MessageAnnotations::builder().insert(Symbol::from(name), value).build();
    Wire { message_annotations: Some(annotations), ..bare(body) }
}

/// Each has one thing that 0-9-1 lacks, apart from the first few. Their bodies differ.
pub fn one_of_each() -> Vec<Wire> {
    let properties = Properties::builder;
    let map = |key: Value| Value::Map([(key, Value::Short(-2))].into_iter().collect());
    let with_body = |body| Wire { body, ..bare("") };
    let everything = Wire {
        header: Some(Header {
            durable: true,
            priority: 3.into(),
            ttl: Some(3_600_000),
            ..Header::default()
        }),
        application_properties: with_uuid("").application_properties,
        footer: Some(Footer::builder().insert(Symbol::from("x-opt-hash"), Value::Ulong(9)).build()),
        ..with_properties(
            "everything",
            properties()
                .message_id(MessageId::Uuid([9; 16].into()))
                .user_id(Binary::from("dlqctl"))
                .correlation_id("c-1".to_owned())
                .reply_to("replies")
                .content_type("application/json")
                .content_encoding("utf-8")
                .group_id("g".to_owned())
                .build(),
        )
    };
    vec![
        bare("bare"),
        with_properties(
            "typical",
            properties().message_id("m-1".to_owned()).content_type("text/plain").build(),
        ),
        with_property("number", "n", 7_u16),
        with_subject("subject"),
        with_properties("to", properties().to("/queues/elsewhere").build()),
        with_properties(
            "group",
            properties().group_sequence(4).reply_to_group_id("r".to_owned()).build(),
        ),
        with_properties("binary id", properties().message_id(Binary::from([0, 255])).build()),
        with_properties("long id", properties().message_id("i".repeat(300)).build()),
        with_properties("ulong ids", properties().message_id(7_u64).correlation_id(8_u64).build()),
        with_properties(
            "urn",
            properties()
                .message_id(format!("urn:uuid:{}", "0f0f0f0f-0f0f-0f0f-0f0f-0f0f0f0f0f0f"))
                .build(),
        ),
        with_properties(
            "created",
            properties().creation_time(Some(1_700_000_000_123.into())).build(),
        ),
        with_properties(
            "expiry",
            properties().absolute_expiry_time(Some(4_000_000_000_000.into())).build(),
        ),
        with_properties("reply", properties().reply_to("/exchanges/e/k").build()),
        with_uuid("uuid"),
        with_property("symbol", "s", Symbol::from("s")),
        with_property("ulong", "u", 9_223_372_036_854_775_813_u64),
        with_property("time", "t", SimpleValue::Timestamp(1_700_000_000_123.into())),
        with_property("char", "c", 'é'),
        with_property("decimal", "d", SimpleValue::Decimal32([1, 2, 3, 4].into())),
        with_property("binary", "b", Binary::from("reads as text")),
        with_property("long text", "l", "l".repeat(5000)),
        with_property("x property", "x-tenant", "acme"),
        with_property("CC property", "CC", "boss@example.com"),
        with_annotation("symbol keys", "x-opt-a", map(Value::Symbol("k".into()))),
        with_annotation("string keys", "x-opt-a", map("k".into())),
        with_annotation(
            "array",
            "x-opt-a",
            Value::Array(vec![Value::Int(1), Value::Int(300)].into()),
        ),
        with_body(Body::Value(AmqpValue("a string".into()))),
        with_body(Body::Value(AmqpValue(Value::Binary(Binary::from("a binary"))))),
        with_body(Body::Value(AmqpValue(map("a map".into())))),
        with_body(Body::Sequence(vec![AmqpSequence(vec![Value::Int(1), "two".into()])].into())),
        with_body(Body::Data(vec![data("two "), data("parts")].into())),
        with_subject(&"large".repeat(100_000)),
        everything,
    ]
}

/// The messages in a form that can be compared, sorted. It leaves out our own marks, what any read
/// changes, and the annotations that start with one of `ignored`.
pub fn comparable(messages: Vec<Wire>, ignored: &[&str]) -> Vec<String> {
    let always = ["x-delivery-count", "x-opt-dlqctl-parked"];
    let describe = |message: Wire| {
        let Header { durable, priority, ttl, .. } = message.header.unwrap_or_default();
        let is_kept = |(key, _): &(OwnedKey, Value)| !matches!(key, OwnedKey::Symbol(name) if always.iter().chain(ignored).any(|it| name.0.starts_with(it)));
        let annotations =
            message.message_annotations.into_iter().flat_map(|all| all.0).filter(is_kept);
        let mut annotations: Vec<_> = annotations.map(|entry| format!("{entry:?}")).collect();
        annotations.sort();
        let application = message.application_properties.into_iter().flat_map(|all| all.0);
        let application: Vec<_> =
            application.filter(|(name, _)| name != "dlqctl_redrive").collect();
        let (body, properties, footer) = (message.body, message.properties, message.footer);
        let body = xxhash_rust::xxh3::xxh3_64(format!("{body:?}").as_bytes());
        format!(
            "{body:x} {durable} {priority:?} {ttl:?} {annotations:?} {properties:?} {application:?} {footer:?}"
        )
    };
    let mut described: Vec<String> = messages.into_iter().map(describe).collect();
    described.sort();
    described
}
