//! An AMQP producer. The broker stores its messages, and marks their deaths, unlike Core's.

use fe2o3_amqp::sasl_profile::SaslProfile;
use fe2o3_amqp::types::messaging::{
    AmqpValue, ApplicationProperties, Message, MessageId, Properties, Target,
};
use fe2o3_amqp::types::primitives::Symbol;
use fe2o3_amqp::{Connection, Sender, Session};

use crate::support::broker_env;

/// Sends texts, with or without ids and with no timestamp. `kind` is `topic` or `queue`.
pub async fn send(address: &str, kind: &str, messages: Vec<(Option<MessageId>, String)>) {
    send_with(address, kind, messages, None).await;
}

pub async fn send_with(
    address: &str,
    kind: &str,
    messages: Vec<(Option<MessageId>, String)>,
    headers: Option<ApplicationProperties>,
) {
    let broker: dlqctl::broker::Address = broker_env("DLQCTL_TEST_ARTEMIS").parse().unwrap();
    let profile = SaslProfile::Plain {
        username: broker.user.unwrap(),
        password: broker.password.unwrap().expose().to_owned(),
    };
    let url = format!("amqp://{}", broker.hosts[0]);
    let builder = Connection::builder().container_id("producer").sasl_profile(profile);
    let mut connection = builder.open(url.as_str()).await.unwrap();
    let mut session = Session::begin(&mut connection).await.unwrap();
    let target = Target::builder().address(address).capabilities(vec![Symbol::from(kind)]).build();
    let mut sender =
        Sender::builder().name("out").target(target).attach(&mut session).await.unwrap();
    for (message_id, text) in messages {
        let properties = Properties { message_id, ..Properties::default() };
        let message = Message::builder()
            .properties(properties)
            .application_properties(headers.clone())
            .body(AmqpValue(text))
            .build();
        assert!(sender.send(message).await.unwrap().is_accepted());
    }
    sender.close().await.unwrap();
    session.end().await.unwrap();
    connection.close().await.unwrap();
}
