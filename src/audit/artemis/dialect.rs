//! The four kinds of XML, and fixes written in each.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Artemis,
    HornetQ,
    JBossAs7,
    WildFly,
}

/// The address of a JMS queue has this prefix, except in Artemis's own file.
pub const QUEUE_PREFIX: &str = "jms.queue.";

impl Dialect {
    /// WildFly embeds Artemis; AS 7 embeds HornetQ.
    pub fn is_hornetq(self) -> bool {
        matches!(self, Self::HornetQ | Self::JBossAs7)
    }

    /// Returns an `address-setting` element.
    pub fn setting(self, address: &str, values: &[(&str, &str)]) -> String {
        let address = escaped(address);
        let values = values.iter().map(|(name, value)| (name, escaped(value)));
        let element = if self == Self::WildFly {
            let inside: String =
                values.map(|(name, value)| format!(r#" {name}="{value}""#)).collect();
            format!(r#"<address-setting name="{address}"{inside}/>"#)
        } else {
            let inside: String =
                values.map(|(name, value)| format!("<{name}>{value}</{name}>")).collect();
            format!(r#"<address-setting match="{address}">{inside}</address-setting>"#)
        };
        format!("{element} <!-- merge with any entry that has this match -->")
    }

    /// Returns the declaration of a durable queue on an address.
    pub fn queue(self, address: &str) -> String {
        let address = escaped(address);
        match (self, address.strip_prefix(QUEUE_PREFIX)) {
            (Self::Artemis, _) => format!(
                r#"<address name="{address}"><anycast><queue name="{address}"/></anycast></address>"#
            ),
            (Self::HornetQ, Some(name)) => {
                format!(r#"<queue name="{name}"><entry name="/queue/{name}"/></queue>"#)
            }
            (Self::JBossAs7, Some(name)) => {
                format!(r#"<jms-queue name="{name}"><entry name="queue/{name}"/></jms-queue>"#)
            }
            (Self::WildFly, Some(name)) => {
                format!(r#"<jms-queue name="{name}" entries="java:/jms/queue/{name}"/>"#)
            }
            (Self::WildFly, None) => format!(r#"<queue name="{address}" address="{address}"/>"#),
            (_, None) => format!(r#"<queue name="{address}"><address>{address}</address></queue>"#),
        }
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
