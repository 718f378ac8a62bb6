//! Reading a stream, which takes nothing from it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;

use super::fetch::Sizer;
use super::origin::Origins;
use super::state::{FetchReader, ScanState};
use super::stream_cursor::{Cursor, OFFSET};
use crate::broker::rabbitmq::convert::Converter;
use crate::broker::rabbitmq::counting::down_error;
use crate::broker::rabbitmq::errors::{Doing, cause};
use crate::broker::{Batch, Held, Receipt, Step, Verdict};
use crate::error::{Error, Result};
use crate::model::{DeadLetter, Fingerprint, content_id, deaths};

/// How long a stream may take to offer messages that it has counted.
const LAG: Duration = Duration::from_secs(5);

pub struct StreamReader {
    state: Arc<ScanState>,
    converter: Converter,
    origins: Origins,
    sizer: Sizer,
    cursor: Cursor,
    /// The offset of the first message that arrived after the scan began.
    end: Option<i64>,
    first: Option<i64>,
    next: Option<i64>,
    /// When the stream stopped offering more.
    idle_since: Option<Instant>,
}

fn offset_of(letter: &DeadLetter) -> Option<i64> {
    letter.headers.get(OFFSET)?.as_i64()
}

impl StreamReader {
    /// A node serves a stream only if it has a replica, so each host is tried.
    pub async fn open(state: Arc<ScanState>) -> Result<Self> {
        let ScanState { cluster, queue, .. } = &*state;
        let others =
            cluster.dialer.endpoints.iter().filter(|it| **it != cluster.connection.endpoint);
        let mut opened =
            Cursor::open(cluster.clone(), &cluster.connection.endpoint, &queue.name).await;
        let has_no_replica = |error: &lapin::Error| cause(error).contains("running replica");
        for endpoint in others {
            if opened.as_ref().is_err_and(has_no_replica)
                && let Ok(cursor) = Cursor::open(cluster.clone(), endpoint, &queue.name).await
            {
                opened = Ok(cursor);
            }
        }
        let cursor = match opened {
            Err(error) if has_no_replica(&error) && queue.members.is_empty() => {
                return Err(down_error(
                    "read",
                    &queue.name,
                    "or else no host in the URL has a replica",
                ));
            }
            Err(error) if has_no_replica(&error) => {
                return Err(Error::failed(format!(
                    "cannot read {:?}: no host in the URL has a replica",
                    queue.name
                ))
                .hint(format!(
                    "add the host of one of these nodes: {}",
                    queue.members.join(", ")
                )));
            }
            opened => opened.doing("read", &queue.name)?,
        };
        Ok(Self {
            converter: state.converter(),
            origins: Origins::new(cluster.clone()),
            sizer: Sizer::new(false),
            state,
            cursor,
            end: None,
            first: None,
            next: None,
            idle_since: None,
        })
    }

    async fn held(&mut self, mut letter: DeadLetter, offset: i64) -> Held {
        letter.headers.remove(OFFSET);
        // Only a stream shows the expiration that dead-lettering took off.
        if !deaths(&letter).is_empty() {
            letter.native.remove("expiration");
        }
        if letter.native.text("message_id").is_none_or(str::is_empty) {
            letter.id = content_id(&letter);
        }
        // A stream that is deleted and declared again uses the same offsets.
        letter.record = Some(format!("{offset}-{:016x}", Fingerprint::of(&letter).short()));
        self.origins.with_inferred_origin(letter, Receipt(offset.unsigned_abs())).await
    }

    /// Returns the verdict, once the stream offers no more. Its count is a span of offsets, in
    /// which the offsets that consumers have stored take a place each. Retention can lower it
    /// meanwhile.
    async fn conclude(&mut self) -> Result<Option<Verdict>> {
        let span = self.next.zip(self.first).map_or(0, |(next, first)| next.abs_diff(first));
        let has_reached_the_end = self.end.is_some_and(|end| self.next >= Some(end));
        if has_reached_the_end || span >= self.state.initial_depth {
            return Ok(Some(Verdict::Complete));
        }
        if self.idle_since.get_or_insert_with(Instant::now).elapsed() < LAG {
            tokio::time::sleep(Duration::from_millis(100)).await;
            return Ok(None);
        }
        let count = self.state.count_or_fail().await?.ready.min(self.state.initial_depth);
        Ok(Some(match span >= count {
            true => Verdict::Complete,
            false => Verdict::incomplete(
                format!("the stream counts {count} entries, and this node's replica gave {span}"),
                "run the same command again, through the node of the stream's leader if you can; \
                 offsets that its consumers stored after the last message count as entries too",
            ),
        }))
    }
}

#[async_trait]
impl FetchReader for StreamReader {
    async fn step(&mut self) -> Result<Step> {
        let name = &self.state.queue.name;
        let letters = self
            .cursor
            .read(&self.converter, self.next, self.sizer.next)
            .await
            .doing("read", name)?;
        self.sizer.learn(letters.len(), letters.iter().map(DeadLetter::weight).sum());
        if self.end.is_none() {
            let arrival = self.cursor.first_arrival(&self.converter).await.doing("read", name)?;
            self.end = arrival.as_ref().and_then(offset_of);
        }
        let mut batch = Batch::default();
        for letter in letters {
            let offset = offset_of(&letter).or(self.next).unwrap_or(0);
            (self.first, self.next) = (self.first.or(Some(offset)), Some(offset + 1));
            if self.end.is_none_or(|end| offset < end) {
                batch.letters.push(self.held(letter, offset).await);
            }
        }
        if !batch.letters.is_empty() {
            self.idle_since = None;
        } else if let Some(verdict) = self.conclude().await? {
            return Ok(Step::End(verdict));
        }
        Ok(Step::Batch(batch))
    }

    async fn close(&mut self) -> Result<()> {
        self.cursor.close().await;
        Ok(())
    }
}
