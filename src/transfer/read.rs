//! Looking at dead letters, without sending or removing any.

use std::ops::ControlFlow;

use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::report::{Recorder, Tally, Unmatched};
use super::selection::{SelectingReader, keep, narrow};
use super::source::Source;
use crate::broker::ScanOptions;
use crate::error::Result;
use crate::model::DeadLetter;
use crate::select::{Criteria, LetterRow, Selector};

/// Shows `visit` each selected message, until it breaks, and leaves them all where they are.
pub async fn read(
    source: &Source,
    criteria: Criteria,
    context: Context<'_>,
    mut visit: impl FnMut(&DeadLetter) -> Result<ControlFlow<()>>,
) -> Result<Tally> {
    read_rows(source, criteria, context, false, |row| visit(row.letter)).await
}

/// Does what [`read`] does with rows. They say whether they were resent only if it `asks_journal`.
pub async fn read_rows(
    source: &Source,
    criteria: Criteria,
    context: Context<'_>,
    asks_journal: bool,
    visit: impl FnMut(LetterRow<'_>) -> Result<ControlFlow<()>>,
) -> Result<Tally> {
    let stop = &context.interrupt.child();
    let look = Look { source, options: ScanOptions::default(), stop, context };
    let (selector, recorder) = look.at_rows(criteria, asks_journal, visit).await?;
    Unmatched::after(selector, &recorder).record(&recorder, false);
    Ok(recorder.tally.take())
}

/// One scan that only looks.
pub(super) struct Look<'a> {
    pub source: &'a Source,
    pub options: ScanOptions,
    /// This ends the scan early. An interrupt must cancel it too.
    pub stop: &'a CancellationToken,
    pub context: Context<'a>,
}

impl<'a> Look<'a> {
    /// Fails only if the scan cannot be opened. The selector knows what it has not found.
    pub async fn at_rows(
        self,
        mut criteria: Criteria,
        asks_journal: bool,
        mut visit: impl FnMut(LetterRow<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<(Selector, Recorder<'a>)> {
        let Self { source, options, stop, context } = self;
        source.complete_criteria(&mut criteria, context).await?;
        let mut selector = Selector::new(criteria);
        let scan = source.open(narrow(options, &selector, 1), context).await?;
        let recorder = Recorder::new(context);
        let mut reader = SelectingReader::new(&*scan, &mut selector, &recorder, &|_| true);
        let reading = async {
            while let Some(selected) = reader.next(usize::MAX).await? {
                keep(&*scan, &selected);
                for held in &selected {
                    let row =
                        if asks_journal { reader.row(held) } else { LetterRow::of(held, None) };
                    if visit(row)?.is_break() {
                        return Ok(());
                    }
                }
                scan.recycler().take(selected);
                // A source that is always ready would otherwise never let an interrupt in.
                if stop.is_cancelled() {
                    break;
                }
            }
            Ok(())
        };
        recorder.ok_or_record(stop.run_until_cancelled(reading).await.unwrap_or(Ok(())));
        recorder.close_scan(&*scan).await;
        Ok((selector, recorder))
    }
}
