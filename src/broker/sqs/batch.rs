//! Batch calls, which can answer 200 and still fail entry by entry.

use aws_sdk_sqs::types::BatchResultErrorEntry;

use super::errors::{Backoff, Failure, Kind, Repeat};

/// The most entries in a batch, and the most messages in a receive.
pub const ENTRIES: usize = 10;

pub type Answer<T> = Result<T, Failure>;

/// A reply's entries, by the ids that they were sent under.
pub struct Reply<T> {
    pub successful: Vec<(String, T)>,
    pub failed: Vec<BatchResultErrorEntry>,
}

/// Gets an answer for each of `count` entries, trying again those that deserve it. `call` sends the
/// entries with the given indexes, using each index as the entry's id.
pub async fn settle<T, F: Future<Output = Answer<Reply<T>>>>(
    count: usize,
    repeat: Repeat,
    mut call: impl FnMut(&[usize]) -> F,
) -> Vec<Answer<T>> {
    let unanswered = Failure::new(Kind::Doubtful, "SQS's reply left it out");
    let mut answers: Vec<Answer<T>> = (0..count).map(|_| Err(unanswered.clone())).collect();
    let mut open: Vec<usize> = (0..count).collect();
    let mut doubts: Vec<Option<Failure>> = vec![None; count];
    let mut backoff = Backoff::new(repeat);
    loop {
        let reply = call(&open).await;
        let fallback = reply.as_ref().err().unwrap_or(&unanswered);
        open.iter().for_each(|index| answers[*index] = Err(fallback.clone()));
        if let Ok(Reply { successful, failed }) = reply {
            let failed =
                failed.iter().map(|entry| (entry.id.clone(), Err(Failure::of_entry(entry))));
            let successful = successful.into_iter().map(|(id, entry)| (id, Ok(entry)));
            for (id, answer) in successful.chain(failed) {
                if let Some(index) = id.parse().ok().filter(|index| open.contains(index)) {
                    answers[index] = answer;
                }
            }
        }
        let mut worst = None;
        open.retain(|index| {
            let Err(failure) = &answers[*index] else { return false };
            if failure.kind == Kind::Doubtful {
                doubts[*index] = Some(failure.clone());
            }
            let again = repeat.allows(failure.kind);
            if again && worst.is_none_or(|kind| kind == Kind::Throttled) {
                worst = Some(failure.kind);
            }
            again
        });
        match worst {
            Some(kind) if backoff.retries(kind).await => {}
            // A later refusal says nothing of an earlier try that may have got through.
            _ => {
                let judged = |(answer, doubt): (Answer<T>, Option<Failure>)| {
                    answer.map_err(|failure| doubt.unwrap_or(failure))
                };
                return answers.into_iter().zip(doubts).map(judged).collect();
            }
        }
    }
}
