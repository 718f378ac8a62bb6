//! The scan that looks for messages that share a marked row's id, before any is handled.

use std::ops::ControlFlow;

use super::context::Context;
use super::read::Look;
use super::source::Source;
use crate::broker::ScanOptions;
use crate::error::{Error, Result};
use crate::select::{Criteria, TELL_THEM_APART};

/// Fails if an id has more messages in `sources` than marked rows, since nothing says which are
/// meant. One that this scan cannot see is left out and reported by the run.
pub async fn refuse_ambiguous_ids(
    sources: impl Iterator<Item = &Source>,
    criteria: &Criteria,
    context: Context<'_>,
) -> Result<()> {
    if criteria.marked.is_empty() {
        return Ok(());
    }
    let mut marked = criteria.marked.clone();
    let (stop, context) = (&context.interrupt.child(), Context { observer: &(), ..context });
    for source in sources.filter(|source| !source.is_pipe() && !stop.is_cancelled()) {
        let look = Look { source, options: ScanOptions::default(), stop, context };
        let all = Criteria { limit: None, marked: marked.clone(), ..criteria.clone() };
        let looking = look.at_rows(all, false, |_| Ok(ControlFlow::Continue(())));
        // The run itself reports a source that cannot be read.
        let Ok((selector, _)) = Box::pin(looking).await else { continue };
        marked = selector.into_marked();
        if let Some(id) = marked.outnumbered() {
            let why = format!("more messages have the id {id:?} than rows are marked");
            return Err(Error::usage(why)
                .detail("nothing says which of them are meant, so nothing was done")
                .hint(format!("mark a row for each, or none; {TELL_THEM_APART}")));
        }
    }
    Ok(())
}
