//! Printing a query's rows, and showing those that were named by id before a long scan has ended.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::time::Duration;

use crate::cli::global::Format;
use crate::cli::reading::Reading;
use crate::cli::render::{Place, Row, Rows, Ui};
use crate::cli::session::Session;
use crate::error::Result;
use crate::select::LetterRow;
use crate::transfer::SearchReport;

/// A scan that ends within this time prints one table, as any other query does.
const PATIENCE: Duration = Duration::from_millis(300);
/// The rows of more ids may need the pager, which waits for the scan's end.
const FEW_IDS: usize = 10;

pub async fn print<R: Row>(
    session: &Session,
    reading: &Reading,
    rows: Rows<'_, R>,
    mut add: impl FnMut(&mut Rows<'_, R>, Place<'_>, LetterRow<'_>) -> Result<()>,
) -> Result<SearchReport> {
    let (ui, rows) = (&session.ui, RefCell::new(rows));
    let unlimited = reading.search.scopes.first().filter(|scope| scope.criteria.limit.is_none());
    let ids = unlimited.map_or(0, |scope| scope.criteria.ids.len());
    let is_awaited = (1..=FEW_IDS).contains(&ids) && ui.is_terminal();
    let searching = reading.run(session, |place, row| {
        add(&mut rows.borrow_mut(), place, row)?;
        Ok(if ui.is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    });
    let report = tokio::select! {
        biased;
        report = searching => report?,
        never = show_early(ui, &rows, ids), if is_awaited => match never {},
    };
    rows.into_inner().finish();
    Ok(report)
}

async fn show_early<R: Row>(
    ui: &Ui,
    rows: &RefCell<Rows<'_, R>>,
    ids: usize,
) -> std::convert::Infallible {
    // A hint would land in the middle of a JSON array's line.
    let mut may_hint = !ui.is_quiet() && ui.format != Format::Json;
    loop {
        let found_before = rows.borrow().count();
        tokio::time::sleep(PATIENCE).await;
        if found_before > 0 && rows.borrow().count() <= FEW_IDS {
            rows.borrow_mut().show_now();
            if found_before >= ids && std::mem::take(&mut may_hint) {
                ui.hint(format_args!(
                    "looking for more with the same id; Ctrl-C or --limit {found_before} stops here"
                ));
            }
        }
    }
}
