//! The thread that reads a scan's records and makes batches of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};

use super::ledger::Ledger;
use super::pointers::{Pointers, pointer};
use crate::broker::kafka::convert::Origin;
use crate::broker::kafka::lookup::{Cluster, Extent};
use crate::broker::kafka::records::{self, Client, Reader};
use crate::broker::{Batch, BatchRoom, Held, Receipt, ScanOptions, Step, Verdict};
use crate::error::{Error, Result};

pub struct Pump {
    pub cluster: Arc<Cluster>,
    pub runtime: Handle,
    pub origin: Origin,
    pub wanted: BTreeMap<i32, Extent>,
    pub gaps: Vec<Error>,
    pub batch_size: usize,
    pub wants_few: bool,
    pub reads_frameworks: bool,
    pub ledger: watch::Sender<Ledger>,
    pub out: mpsc::Sender<Result<Step>>,
    /// Its messages come back here, to be freed.
    pub finished: std::sync::mpsc::Receiver<Box<dyn Send>>,
}

impl Pump {
    /// Runs to the scan's end, or until nobody listens.
    pub fn run(mut self) {
        let (cluster, out) = (self.cluster.clone(), self.out.clone());
        let mut pointers = Pointers::new(&cluster, self.runtime.clone());
        let read = Client::new(&cluster, self.runtime.clone(), self.wants_few)
            .and_then(|client| self.read(&client, &mut pointers));
        self.gaps.extend(pointers.into_gaps());
        _ = out.blocking_send(read.map(|()| Step::End(Verdict::of_gaps(&self.gaps))));
    }

    fn read(&mut self, client: &Client, pointers: &mut Pointers<'_>) -> Result<()> {
        let mut reader = Reader::new(client, &self.origin.dlq, self.wanted.clone())?;
        let (mut count, mut is_over) = (0, false);
        while !is_over && !self.out.is_closed() {
            self.finished.try_iter().for_each(drop);
            let (mut batch, mut room) = (Batch::default(), BatchRoom::new(self.batch_size));
            let mut places = Vec::new();
            batch.letters.reserve(self.batch_size.min(ScanOptions::BATCH_SIZE));
            while !room.is_full() {
                match reader.next()? {
                    records::Step::Record(record) => {
                        let (partition, offset) = (record.partition(), record.offset());
                        self.wanted.entry(partition).and_modify(|left| left.start = offset + 1);
                        match self.origin.letter(&record) {
                            Ok(letter) => {
                                count += 1;
                                room.take(letter.weight());
                                places.push((partition, offset));
                                let mut held = Held::new(letter, Receipt(count));
                                if self.reads_frameworks && pointer(&held.letter).is_none() {
                                    held.read_framework();
                                }
                                batch.letters.push(held);
                            }
                            Err(damaged) => {
                                room.take(0);
                                batch.damaged.push(damaged);
                                self.ledger.send_modify(|it| it.block(partition, offset));
                            }
                        }
                    }
                    records::Step::Gap(partition, why) => {
                        self.gaps.push(why);
                        let unread = self.wanted.get(&partition).map_or(0, |left| left.start);
                        self.ledger.send_modify(|it| it.block(partition, unread));
                    }
                    step => {
                        is_over = matches!(step, records::Step::End);
                        break;
                    }
                }
            }
            pointers.follow(&mut batch.letters);
            self.ledger.send_modify(|ledger| {
                for (held, (partition, offset)) in batch.letters.iter().zip(places) {
                    // A damaged copy justifies no removal.
                    if held.letter.is_lossy() {
                        ledger.block(partition, offset);
                    }
                    ledger.hand_out(held.receipt, partition, offset);
                }
            });
            if !batch.letters.is_empty() || !batch.damaged.is_empty() {
                _ = self.out.blocking_send(Ok(Step::Batch(batch)));
            }
        }
        Ok(())
    }
}
