//! `-v` logging, and warnings from below the command line.

use std::fmt::Write;

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::ui::Messages;

struct Log(Messages);

/// Only this crate logs: a client library might log a URL with its password, or a message's body.
pub(super) fn install(messages: Messages, verbosity: u8) {
    let level =
        [Level::WARN, Level::DEBUG].get(usize::from(verbosity)).copied().unwrap_or(Level::TRACE);
    let ours = Targets::new().with_target("dlqctl", level);
    _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(Log(messages)).with(ours),
    );
}

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            _ = match field.name() {
                "message" => write!(text, "{value:?} "),
                name => write!(text, "{name}={value:?} "),
            };
        });
        if *event.metadata().level() <= Level::WARN {
            self.0.warning(text.trim_end());
        } else {
            let time = jiff::Timestamp::now().strftime("%T%.3f");
            self.0.labelled(console::style(&*time.to_string()).dim(), text.trim_end());
        }
    }
}
