//! An archive as a [`Scan`]: decoded on several threads, handed out in order.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::sync::{mpsc, oneshot};

use super::layout::Layout;
use super::reader::{ChunkReader, Event};
use super::rows::Chunk;
use super::source::ChunkDecoder;
use crate::archive::dumps::repeats::Repeats;
use crate::archive::limits;
use crate::archive::thread::spawn;
use crate::broker::{
    Batch, BatchRoom, Damaged, Held, Hints, Receipt, Recycler, Scan, ScanInfo, ScanOptions, Step,
    Verdict,
};
use crate::error::{Error, Result};
use crate::model::{DeadLetter, Decoder, LazyContent};

const MOST_THREADS: usize = 4;
const CHUNKS_AHEAD: usize = 4;
/// About this much of a chunk's content is decoded ahead.
const CONTENT_BYTES: usize = 4 << 20;

struct Rows {
    batches: VecDeque<Batch>,
    bytes: usize,
    doubt: Option<String>,
    recycler: Recycler,
    may_repeat: bool,
}

type Decoded = Result<Rows, Event>;

/// A chunk that is being decoded. A thread queues it while it still holds the reader, which keeps
/// the chunks in order.
type Promise = oneshot::Receiver<Decoded>;

pub struct ArchiveScan {
    info: ScanInfo,
    state: tokio::sync::Mutex<ScanState>,
}

struct ScanState {
    promises: mpsc::Receiver<Promise>,
    batches: VecDeque<Batch>,
    /// This leads to the thread that decoded `batches`.
    recycler: Recycler,
    receipts: u64,
    repeats: Repeats,
    /// These count the damaged rows and their bytes since the last chunk that held a letter.
    damaged_rows: usize,
    damaged_bytes: usize,
    warned: bool,
    ended: bool,
    verdict: Verdict,
}

impl ArchiveScan {
    pub fn start(
        info: ScanInfo,
        reader: ChunkReader,
        verdict: Verdict,
        options: &ScanOptions,
    ) -> Result<Self> {
        let (queue, promises) = mpsc::channel(CHUNKS_AHEAD);
        let reader = Arc::new(Mutex::new(reader));
        let batch_size = options.batch_size.max(1);
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS) {
            let (reader, queue) = (reader.clone(), queue.clone());
            let hints = Hints { ids: Vec::new(), ..options.hints.clone() };
            spawn("archive-read", move || decode_chunks(&reader, &queue, batch_size, &hints))?;
        }
        let state = ScanState {
            promises,
            batches: VecDeque::new(),
            recycler: Recycler::default(),
            receipts: 0,
            repeats: Repeats::default(),
            damaged_rows: 0,
            damaged_bytes: 0,
            warned: false,
            ended: false,
            verdict,
        };
        Ok(Self { info, state: state.into() })
    }
}

fn decode_chunks(
    reader: &Mutex<ChunkReader>,
    queue: &mpsc::Sender<Promise>,
    batch_size: usize,
    hints: &Hints,
) {
    let (mut chunk, mut decoder) = (Chunk::default(), ChunkDecoder::default());
    let (recycler, spent) = Recycler::new();
    while let Ok(mut reader) = reader.lock() {
        let (answer, promise) = oneshot::channel();
        if queue.blocking_send(promise).is_err() {
            return;
        }
        let work = reader.next(&mut chunk);
        drop(reader);
        spent.try_iter().for_each(drop);
        let decoded = work.map(|(file, layout)| {
            let size = batch_size.min(chunk.rows().len());
            let (all, room) = (VecDeque::new(), BatchRoom::new(size));
            let (bodies, reads_frameworks) = (hints.decoder.as_ref(), hints.reads_frameworks);
            let mut batches =
                Batches { all, room, size, reads_frameworks, bodies, content_bytes: 0 };
            decoder.decode(&chunk, &file, &layout, |row| batches.push(row));
            Rows {
                batches: batches.all,
                bytes: chunk.row_bytes(),
                doubt: decoder.doubt.take(),
                recycler: recycler.clone(),
                may_repeat: matches!(layout, Layout::Json),
            }
        });
        let is_last = matches!(decoded, Err(Event::End));
        // The scan may have been closed meanwhile.
        let _ = answer.send(decoded);
        if is_last {
            return;
        }
    }
}

struct Batches<'a> {
    all: VecDeque<Batch>,
    room: BatchRoom,
    size: usize,
    reads_frameworks: bool,
    /// While this is set, bodies are decoded here, where they are still in the processor's cache.
    bodies: Option<&'a Decoder>,
    content_bytes: usize,
}

impl Batches<'_> {
    fn push(&mut self, row: Result<DeadLetter, Damaged>) {
        if self.all.is_empty() || self.room.is_full() {
            let letters = Vec::with_capacity(self.size);
            self.all.push_back(Batch { letters, damaged: Vec::new() });
            self.room = BatchRoom::new(self.size);
        }
        let row = row.map(|letter| self.hold(letter));
        let Some(batch) = self.all.back_mut() else { return };
        match row {
            Ok(held) => batch.letters.push(held),
            Err(damaged) => batch.damaged.push(damaged),
        }
    }

    fn hold(&mut self, letter: DeadLetter) -> Held {
        self.room.take(letter.weight());
        let mut held = Held::new(letter, Receipt(0));
        if self.reads_frameworks {
            held.read_framework();
        }
        if let Some(decoder) = self.bodies.filter(|_| held.letter.caveat.is_none()) {
            held.content = LazyContent::new(decoder.clone());
            let content = held.content.get(&held.letter);
            self.content_bytes += content.layers().map(|layer| layer.len()).sum::<usize>();
            // Content that is too large to keep would only be decoded twice.
            if !held.content.is_kept() || self.content_bytes > CONTENT_BYTES {
                self.bodies = None;
            }
        }
        held
    }
}

impl ScanState {
    fn accept(&mut self, decoded: Decoded) -> Result<()> {
        match decoded {
            Ok(Rows { mut batches, bytes, doubt, recycler, may_repeat }) => {
                self.watch_for_noise(&batches, bytes)?;
                for batch in batches.iter_mut().filter(|_| may_repeat) {
                    batch.letters.retain(|held| !self.repeats.is_repeat(&held.letter));
                }
                (self.batches, self.recycler) = (batches, recycler);
                if let Some(doubt) = doubt
                    && !std::mem::replace(&mut self.warned, true)
                {
                    tracing::warn!("{doubt}");
                }
            }
            Err(Event::Gap(damaged)) => {
                let why = format!("{}: {}", damaged.place, damaged.why);
                self.verdict = Verdict::incomplete(why, "use another copy of the archive");
                self.batches.push_back(Batch { letters: Vec::new(), damaged: vec![damaged] });
            }
            Err(Event::Failed(error)) => return Err(error),
            Err(Event::EmptyPipe) => {
                self.verdict = Verdict::incomplete(
                    "standard input is empty, so the command that feeds it may have failed",
                    "pipe CSV, which has a header even when there are no dead letters",
                )
            }
            Err(Event::End) => self.ended = true,
        }
        Ok(())
    }

    fn watch_for_noise(&mut self, batches: &VecDeque<Batch>, bytes: usize) -> Result<()> {
        let Some(batch) = batches.front().filter(|batch| batch.letters.is_empty()) else {
            (self.damaged_rows, self.damaged_bytes) = (0, 0);
            return Ok(());
        };
        self.damaged_rows += batch.damaged.len();
        self.damaged_bytes += bytes;
        let rows = self.damaged_rows;
        match batch.damaged.last() {
            Some(Damaged { place, why, .. })
                if rows > limits::DAMAGED_RUN || self.damaged_bytes > limits::DAMAGED_RUN_BYTES =>
            {
                Err(Error::failed(format!(
                    "cannot read past {place}: {rows} rows on end are damaged"
                ))
                .detail(why))
            }
            _ => Ok(()),
        }
    }

    fn hand_out(&mut self, mut batch: Batch) -> Step {
        for held in &mut batch.letters {
            held.receipt = Receipt(self.receipts);
            self.receipts += 1;
        }
        Step::Batch(batch)
    }
}

#[async_trait]
impl Scan for ArchiveScan {
    fn info(&self) -> ScanInfo {
        self.info.clone()
    }

    async fn next(&self) -> Result<Step> {
        let mut state = self.state.lock().await;
        loop {
            if let Some(batch) = state.batches.pop_front() {
                return Ok(state.hand_out(batch));
            }
            if state.ended {
                return Ok(Step::End(state.verdict.clone()));
            }
            let stopped =
                || Error::failed(format!("cannot read {}: the reader stopped", self.info.name));
            let promise = state.promises.recv().await.ok_or_else(stopped)?;
            state.accept(promise.await.map_err(|_| stopped())?)?;
        }
    }

    /// A replayed message that fails again goes to a DLQ, never back into the archive.
    async fn arrivals(&self) -> Result<u64> {
        Ok(0)
    }

    fn recycler(&self) -> Recycler {
        self.state.try_lock().map(|state| state.recycler.clone()).unwrap_or_default()
    }

    async fn close(&self) -> Result<()> {
        // If a `next` still holds the lock, the threads end when the scan is dropped.
        if let Ok(mut state) = self.state.try_lock() {
            state.promises.close();
        }
        Ok(())
    }
}
