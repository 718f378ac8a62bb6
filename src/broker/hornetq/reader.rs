//! Browsing a queue to its end. The broker's end marker can come early, and 2.2 hides what it has
//! paged to disk, so the queue's own counts say when everything has come.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::client::Client;
use super::dialer::USUAL_LIFETIME;
use super::errors;
use super::pages;
use super::wire::consumer::Consumer;
use super::wire::packet::Delivery;
use super::wire::session::Fault;
use crate::broker::jms::config::{Queue, shortfall};
use crate::broker::{BatchRoom, ScanOptions, Verdict};
use crate::error::{Error, Result};
use crate::text::counted;

/// A batch that has begun waits only this long for more.
const MOMENT: Duration = Duration::from_millis(5);
/// After this many lulls without a message that is new to it, a pass is over.
const LULLS: u32 = 3;
/// The scan gives up after this many passes that brought nothing.
const IDLE_PASSES: u32 = 3;
const USUAL_MESSAGE_BYTES: usize = 2048;

pub struct Reader {
    client: Arc<Client>,
    /// The queue as it was when the scan began.
    queue: Queue,
    /// A message with a higher id came after that, as a bounce does.
    watermark: i64,
    options: ScanOptions,
    browser: Option<Consumer>,
    /// The ids handed out. A browser repeats a message when a page is loaded, as does a later pass.
    seen: BTreeSet<i64>,
    /// If the counts promise more than a pass gave, another starts from the head.
    later_pass: Option<Pass>,
    idle_passes: u32,
    lulls: u32,
    has_newcomers: bool,
    verdict: Option<Verdict>,
}

struct Pass {
    /// The messages that the queue had at its start, seen before or not.
    due: u64,
    met: BTreeSet<i64>,
}

impl Reader {
    pub fn new(client: Arc<Client>, queue: Queue, watermark: i64, options: ScanOptions) -> Self {
        let verdict =
            (queue.message_count >= 0 && queue.visible() == 0).then(|| queue.unbrowsable());
        let (seen, later_pass) = Default::default();
        Self {
            client,
            queue,
            watermark,
            options,
            browser: None,
            seen,
            later_pass,
            idle_passes: 0,
            lulls: 0,
            has_newcomers: false,
            verdict,
        }
    }

    /// Returns the next messages, or the verdict. `is_removing` says whether some that were handed
    /// out may yet be removed, which would let the broker load its next page.
    pub async fn next(
        &mut self,
        is_removing: impl Fn() -> bool,
    ) -> Result<Result<Vec<Delivery>, Verdict>> {
        let (mut read, mut room) = (Vec::new(), BatchRoom::new(self.options.batch_size));
        while self.verdict.is_none() && !room.is_full() {
            let next = self.browser().await?.next();
            let heard = match read.is_empty() {
                true => next.await,
                false => match timeout(MOMENT, next).await {
                    Ok(heard) => heard,
                    Err(_) => break,
                },
            };
            match heard.map_err(|fault| failed(&self.queue, &fault))? {
                Some(delivery) if self.admit(delivery.head.id) => {
                    room.take(delivery.wire_bytes);
                    read.push(delivery);
                }
                Some(_) => {}
                None if self.has_all() => self.verdict = Some(self.queue.unbrowsable()),
                None if !read.is_empty() => break,
                None if is_removing() => self.lulls = 0,
                None if self.lulls < LULLS => self.lulls += 1,
                None => self.verdict = self.end_pass().await?,
            }
        }
        Ok(self.verdict.clone().filter(|_| read.is_empty()).map_or(Ok(read), Err))
    }

    fn window(&self) -> usize {
        self.options
            .read_ahead
            .saturating_mul(USUAL_MESSAGE_BYTES)
            .clamp(256 << 10, ScanOptions::BATCH_BYTES)
    }

    async fn browser(&mut self) -> Result<&mut Consumer> {
        let window = self.window();
        match &mut self.browser {
            Some(browser) => Ok(browser),
            none => {
                pages::load_before_browsing(&self.client, &self.queue).await?;
                let (session, events) = self.client.dialer.transacted(USUAL_LIFETIME).await?;
                let browser = none.insert(Consumer::new(session, events));
                browser
                    .browse(&self.queue.name, window)
                    .await
                    .map_err(|fault| failed(&self.queue, &fault))?;
                Ok(browser)
            }
        }
    }

    fn has_all(&self) -> bool {
        self.queue.miscount().is_none() && self.seen.len() as u64 >= self.queue.visible()
    }

    /// Returns whether the message is to be handed out.
    fn admit(&mut self, id: i64) -> bool {
        let is_new_to_pass = self.later_pass.as_mut().is_some_and(|pass| pass.met.insert(id));
        if id > self.watermark {
            self.has_newcomers = true;
            return false;
        }
        let is_new = self.seen.insert(id);
        if is_new || is_new_to_pass {
            self.lulls = 0;
        }
        if is_new {
            self.idle_passes = 0;
        }
        // One that arrived just after the count may have taken another's place, so the scan reads on
        // to the broker's marker.
        if is_new && self.has_all() {
            self.browser.iter_mut().for_each(Consumer::prompt);
        }
        is_new
    }

    /// Returns the verdict, or else starts another pass.
    async fn end_pass(&mut self) -> Result<Option<Verdict>> {
        if let Some(verdict) = self.queue.verdict_on_miscount() {
            return Ok(Some(verdict));
        }
        let (now, is_paging) =
            tokio::try_join!(self.client.counted(&self.queue), self.client.is_paging(&self.queue))?;
        let met_all =
            self.later_pass.as_ref().is_some_and(|pass| pass.met.len() as u64 >= pass.due);
        if met_all || now.visible() == 0 {
            return Ok(Some(self.after_others_took_some(&now)));
        }
        if self.idle_passes == IDLE_PASSES {
            return Ok(Some(self.shortfall(is_paging)));
        }
        self.idle_passes += 1;
        pages::load_before_browsing(&self.client, &self.queue).await?;
        (self.lulls, self.later_pass) =
            (0, Some(Pass { due: now.visible(), met: BTreeSet::new() }));
        let (name, window) = (self.queue.name.clone(), self.window());
        let browser = self.browser().await?;
        let restarting = async {
            browser.detach().await?;
            if is_paging {
                pages::load_next(browser, &name).await?;
            }
            browser.browse(&name, window).await
        };
        restarting.await.map(|()| None).map_err(|fault| failed(&self.queue, &fault))
    }

    fn after_others_took_some(&self, now: &Queue) -> Verdict {
        match self.has_newcomers && now.consumer_count > 0 {
            true => Verdict::incomplete(
                "the DLQ's consumers took messages, and those that they failed may have come back as new ones",
                "stop those consumers, then run the same command again; `dlqctl audit` shows a loop",
            ),
            false => now.unbrowsable(),
        }
    }

    fn shortfall(&self, is_paging: bool) -> Verdict {
        let missing = self.queue.visible().saturating_sub(self.seen.len() as u64);
        match is_paging {
            true => Verdict::incomplete(
                format!(
                    "{} paged to disk, which this version of HornetQ does not show",
                    counted(missing, "message is", "messages are")
                ),
                "the broker loads them as those in front leave: `export --remove` without a selector reaches them all",
            ),
            false => shortfall(missing),
        }
    }

    pub async fn close(&mut self) {
        if let Some(browser) = self.browser.take() {
            browser.session.close().await;
        }
    }
}

fn failed(queue: &Queue, fault: &Fault) -> Error {
    errors::failed(format_args!("browse {:?}", queue.name), fault)
}
