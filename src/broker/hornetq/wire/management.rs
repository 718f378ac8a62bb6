//! Management operations, as messages to the management address. A reply names no request, so
//! replies are matched by their order.

use std::sync::Mutex;

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value as Json;
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::consumer::Consumer;
use super::encode::Encode;
use super::packet::{Answer, Delivery};
use super::request::{Requests, unique_name};
use super::session::{Fault, Session};
use crate::broker::REPLY_TIMEOUT;
use crate::broker::jms::core_message::{Content, Head, TEXT};
use crate::model::{Fields, Value};
use crate::sync::lock;

/// So many requests fit an acceptor's default buffer of 32 KiB. If they overflow it while 2.2 is
/// writing a reply, both ends can stall, and the broker then holds locks that its other clients need.
const UNANSWERED: usize = 32;

pub struct Reply {
    /// The id of the reply itself. Every message that the broker stores later has a higher one.
    pub id: i64,
    /// The operation's result, or the text of its exception.
    pub result: Result<Json, String>,
}

struct Call {
    accepted: BoxFuture<'static, Result<Answer, Fault>>,
    reply: oneshot::Sender<Result<Reply, Fault>>,
}

pub struct Management {
    pub session: Session,
    address: String,
    reply_to: String,
    /// The lock keeps the calls in the order of their requests.
    calls: Mutex<mpsc::UnboundedSender<Call>>,
    turns: Semaphore,
}

impl Management {
    /// The consumer's session must be an immediate one.
    pub async fn open(mut replies: Consumer, address: &str) -> Result<Self, Fault> {
        let (session, reply_to) =
            (replies.session.clone(), format!("jms.tempqueue.{}", unique_name()));
        session.ask(Requests::default().create_temporary_queue(&reply_to)).await?;
        replies.consume(&reply_to, None, None).await?;
        let (calls, mut waiting) = mpsc::unbounded_channel::<Call>();
        tokio::spawn(async move {
            while let Some(Call { accepted, reply }) = waiting.recv().await {
                // A request that is refused gets no reply.
                _ = reply.send(accepted.and_then(|_| next_reply(&mut replies)).await);
            }
        });
        let turns = Semaphore::new(UNANSWERED);
        Ok(Self { session, address: address.to_owned(), reply_to, calls: calls.into(), turns })
    }

    pub async fn ask(&self, request: Requests) -> Result<Answer, Fault> {
        let _turn = self.turns.acquire().await;
        self.session.ask(request).await
    }

    pub async fn call(&self, resource: &str, operation: &str, args: &Json) -> Result<Reply, Fault> {
        let properties = [
            ("_HQ_ResourceName", resource),
            ("_HQ_OperationName", operation),
            ("JMSReplyTo", &self.reply_to),
        ];
        let properties = Fields::from_iter(properties.map(|(name, text)| (name, text.into())));
        let (mut head, mut body) = (Vec::new(), Vec::new());
        head.head(&Head { properties, ..Head::default() }, &self.address)
            .map_err(|_| Fault::unexpected())?;
        body.optional(Some(&args.to_string()), Vec::simple_string);
        let (reply, replied) = oneshot::channel();
        let _turn = self.turns.acquire().await;
        {
            let calls = lock(&self.calls);
            let accepted = Box::pin(self.session.ask(Requests::default().send(&head, &body)));
            _ = calls.send(Call { accepted, reply });
        }
        replied.await.unwrap_or_else(|_| Err(self.session.give_up()))
    }
}

async fn next_reply(replies: &mut Consumer) -> Result<Reply, Fault> {
    let waiting = async {
        loop {
            if let Some(delivery) = replies.next().await? {
                return Ok(Reply { id: delivery.head.id, result: result_in(&delivery) });
            }
        }
    };
    let reply = tokio::time::timeout(REPLY_TIMEOUT, waiting).await;
    reply.unwrap_or_else(|_| Err(replies.session.give_up()))
}

fn result_in(reply: &Delivery) -> Result<Json, String> {
    let [result] = match Content::read(TEXT, &reply.body) {
        Some((Content::Text(json), _)) => {
            serde_json::from_str(&json).map_err(|error| error.to_string())?
        }
        _ => [Json::Null],
    };
    match reply.head.properties.get("_HQ_OperationSucceeded") {
        Some(Value::Bool(true)) => Ok(result),
        _ => Err(result.as_str().unwrap_or("the broker gave no reason").to_owned()),
    }
}
