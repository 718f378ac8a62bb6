//! Commands that mend a finding. Each names the queue by its URL, which needs no `-b`.

use crate::broker::sqs::config::{Queue, Redrive, USUAL_RECEIVES};
use crate::shell::shell_quote;

pub fn set(queue: &Queue, attribute: &str, value: &str) -> String {
    let attributes = shell_quote(&serde_json::json!({ attribute: value }).to_string());
    let region = queue.arn.split(':').nth(3).map(|it| format!(" --region {}", shell_quote(it)));
    let (url, region) = (shell_quote(&queue.url), region.unwrap_or_default());
    format!("aws sqs set-queue-attributes{region} --queue-url {url} --attributes {attributes}")
}

pub fn usual_receives(queue: &Queue, redrive: &Redrive) -> String {
    let usual = Redrive { max_receives: USUAL_RECEIVES, ..redrive.clone() };
    set(queue, "RedrivePolicy", &usual.to_json())
}

pub fn setup(queue: &Queue) -> String {
    format!("dlqctl setup {}", shell_quote(&queue.url))
}

pub fn own_dlq(queue: &Queue, shared: &Queue) -> String {
    let named = |suffix: &str| match queue.name.strip_suffix(".fifo") {
        Some(stem) => format!("{stem}{suffix}.fifo"),
        None => format!("{}{suffix}", queue.name),
    };
    let name = named(if named("-dlq") == shared.name { "-own-dlq" } else { "-dlq" });
    format!("{} --dlq {}", setup(queue), shell_quote(&name))
}

pub fn keep(dlq: &Queue) -> String {
    format!("dlqctl export {} --incremental --out dead-letters", shell_quote(&dlq.url))
}
