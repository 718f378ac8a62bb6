//! Decodes chunks of rows into dead letters.

use std::path::Path;

use super::layout::Layout;
use super::rows::Chunk;
use super::source::{OpenFile, Origin};
use crate::archive::csv::cells::Cells;
use crate::archive::row::decode::{Decoder, Flaw};
use crate::archive::row::jsonl;
use crate::broker::Damaged;
use crate::model::DeadLetter;

/// Decodes one file on this thread, and skips whatever is damaged.
pub fn each_letter(path: &Path, mut take: impl FnMut(DeadLetter)) {
    let Ok(OpenFile { origin, mut rows, .. }) = OpenFile::open(path) else { return };
    let (mut chunk, mut decoder) = (Chunk::default(), ChunkDecoder::default());
    while rows.next(&mut chunk) == Ok(true) {
        decoder.decode(&chunk, &origin, &rows.layout, |row| row.into_iter().for_each(&mut take));
    }
}

pub fn place(file: &str, line: u64) -> String {
    format!("{file} line {line}")
}

#[derive(Default)]
pub struct ChunkDecoder {
    cells: Cells,
    decoder: Decoder,
    /// This warns of the first cell whose value could not be read, and names its line.
    pub doubt: Option<String>,
}

impl ChunkDecoder {
    pub fn decode(
        &mut self,
        chunk: &Chunk,
        origin: &Origin,
        layout: &Layout,
        mut take: impl FnMut(Result<DeadLetter, Damaged>),
    ) {
        let file = &*origin.name;
        for row in chunk.rows() {
            let letter = match layout {
                Layout::Csv(table) => {
                    table.letter(row.bytes, row.ended, &mut self.cells, &mut self.decoder)
                }
                Layout::JsonLines => jsonl::letter(row.bytes, &mut self.decoder).map(Some),
            };
            if let Some(doubt) = self.decoder.doubt.take() {
                self.doubt.get_or_insert_with(|| format!("{}: {doubt}", place(file, row.line)));
            }
            match letter {
                Ok(Some(letter)) if origin.trusted => take(Ok(letter)),
                Ok(_) => {}
                Err(Flaw { id, why }) => {
                    take(Err(Damaged { place: place(file, row.line), id, why }))
                }
            }
        }
    }
}
