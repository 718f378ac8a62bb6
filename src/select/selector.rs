//! The selectors, combined with AND, and the account of what was asked for and not found.

use std::collections::HashMap;
use std::sync::Arc;

use regex::bytes::Regex;

use super::cause::WantedCauses;
use super::{Cause, Interpreter, Jq, LetterRow, MarkedRows, Prefix, RenamedCause, Seen, grep};
use crate::broker::{Held, Hints};
use crate::error::Error;
use crate::model::kafka::occurrences;
use crate::model::{DeadLetter, Fingerprint, Millis, Multiset, now};

/// Each message is compared with each id for [`Absence::OnlyLonger`], so a long list goes without.
const MOST_IDS_COMPARED: usize = 16;

/// An empty list accepts everything; a longer one accepts any of its entries, except `headers`,
/// which must all match.
#[derive(Debug, Clone, Default)]
pub struct Criteria {
    pub group: Option<String>,
    pub ids: Vec<String>,
    /// Each of these ids means only the messages in its DLQs.
    pub dlqs_of_ids: Arc<HashMap<String, Vec<String>>>,
    pub marked: MarkedRows,
    pub since: Option<Millis>,
    pub until: Option<Millis>,
    pub expires_by: Option<Millis>,
    /// The DLQ has no retention limit, so a message without an expiry never expires.
    pub is_kept_forever: bool,
    pub reasons: Vec<String>,
    pub headers: Vec<(String, String)>,
    pub grep: Option<Regex>,
    pub condition: Option<Jq>,
    /// These are ids of causes, or values of `by`.
    pub causes: Vec<String>,
    /// These of `ids` and `causes` may be only the start of a name, and are yet to be looked up.
    pub prefixes: Vec<Prefix>,
    /// Messages are grouped by this expression, in place of their causes.
    pub by: Option<Jq>,
    pub only: Option<Reviewed>,
    pub limit: Option<u64>,
    pub interpreter: Interpreter,
    /// The caller only looks, and at no body.
    pub ignores_bodies: bool,
}

/// The messages in an archive that someone has looked through.
#[derive(Debug, Clone, Default)]
pub struct Reviewed {
    pub exact: Multiset,
    /// What another tool wrote is known by [`Fingerprint::of_id_and_body`].
    pub by_id_and_body: Multiset,
}

impl Reviewed {
    fn take(&mut self, letter: &DeadLetter) -> bool {
        self.exact.take(Fingerprint::of(letter))
            || self.by_id_and_body.take(Fingerprint::of_id_and_body(letter))
    }

    fn contains(&self, letter: &DeadLetter) -> bool {
        self.exact.contains(Fingerprint::of(letter))
            || self.by_id_and_body.contains(Fingerprint::of_id_and_body(letter))
    }

    pub fn left(&self) -> usize {
        self.exact.left() + self.by_id_and_body.left()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Absence {
    Unseen,
    /// It is unseen too, but the id of some other message starts with it.
    OnlyLonger,
    /// The message is there, but its row in a sheet names another DLQ.
    InOtherDlq,
    /// The message is there, but another selector turned it down.
    Excluded,
}

/// What was asked for and not selected.
pub struct Leftovers {
    /// Each id appears once, in the order given.
    pub ids: Vec<(String, Absence)>,
    pub causes: Vec<RenamedCause>,
    pub reviewed: Reviewed,
    pub planned: usize,
    /// Each has the name of its option.
    pub seen: [(&'static str, Seen); 2],
}

pub struct Selector {
    criteria: Criteria,
    /// An id's value becomes `None` once its message is selected.
    requested: HashMap<String, Option<Absence>>,
    causes: WantedCauses,
    reasons: Seen,
    /// If a plan was confirmed, only the messages that it counted are selected.
    planned: Option<Multiset>,
    matched: u64,
    /// Only this many more of the scanned messages may be selected.
    horizon: Option<u64>,
}

impl Selector {
    pub fn new(criteria: Criteria) -> Self {
        let requested = criteria.ids.iter().map(|id| (id.clone(), Some(Absence::Unseen))).collect();
        let causes = WantedCauses::new(&criteria.causes, criteria.by.as_ref());
        let reasons = Seen::awaiting(&criteria.reasons);
        Self { criteria, requested, causes, reasons, planned: None, matched: 0, horizon: None }
    }

    pub fn restrict_to(&mut self, planned: Multiset) {
        self.planned = Some(planned);
    }

    pub fn is_restricted(&self) -> bool {
        self.planned.is_some()
    }

    /// Makes sense of a batch, before any of it is judged.
    pub fn interpret(&self, batch: &mut [Held]) {
        batch.iter_mut().for_each(|held| self.criteria.interpreter.interpret(held));
    }

    pub fn hints(&self) -> Hints {
        let Criteria { since, until, ids, grep, condition, by, interpreter, .. } = &self.criteria;
        let reads = grep.is_some() || condition.iter().chain(by).any(Jq::reads_content);
        let reads_all = reads && ids.is_empty() && self.wanted().is_none();
        let decoder = reads_all.then(|| interpreter.decoder.clone());
        let ignores_bodies = self.criteria.ignores_bodies;
        Hints {
            since: *since,
            until: *until,
            ids: ids.clone(),
            first: None,
            decoder,
            reads_frameworks: true,
            ignores_bodies,
        }
    }

    /// The most messages that can still match.
    pub fn wanted(&self) -> Option<u64> {
        let limit = self.criteria.limit.map(|limit| limit.saturating_sub(self.matched));
        let reviewed = self.criteria.only.as_ref().map(|only| only.left() as u64);
        [limit, reviewed].into_iter().flatten().min()
    }

    /// Whether a scan with these hints reads every message, selected or not.
    pub fn sees_everything(&self) -> bool {
        let Hints { since, until, ids, .. } = self.hints();
        since.or(until).is_none() && ids.is_empty() && self.wanted().is_none()
    }

    pub fn reached_limit(&self) -> bool {
        self.criteria.limit.is_some_and(|limit| self.matched >= limit)
    }

    /// Whether every message matches, up to the limit.
    pub fn is_unfiltered(&self) -> bool {
        let c = &self.criteria;
        let lists = [&c.ids, &c.reasons, &c.causes];
        lists.iter().all(|list| list.is_empty())
            && [c.since, c.until, c.expires_by] == [None; 3]
            && c.headers.is_empty()
            && (c.group.is_none() && c.grep.is_none() && c.condition.is_none() && c.only.is_none())
    }

    pub fn needs_resent(&self) -> bool {
        self.programs().any(|(_, program)| program.names_resent())
    }

    /// Returns the jq programs that select, each with its option.
    fn programs(&self) -> impl Iterator<Item = (&str, &Jq)> {
        let by = self.criteria.by.as_ref().filter(|_| !self.criteria.causes.is_empty());
        let programs = [("--where", self.criteria.condition.as_ref()), ("--by", by)];
        programs.into_iter().filter_map(|(option, program)| Some((option, program?)))
    }

    /// An error says why a selector could not judge the message, which is then left out.
    pub fn accepts(&mut self, held: &Held, resent: Option<bool>) -> Result<bool, String> {
        let letter = &held.letter;
        let dlqs_of_ids = self.criteria.dlqs_of_ids.clone();
        let is_meant =
            |id: &&String| dlqs_of_ids.get(*id).is_none_or(|it| it.contains(&letter.dlq));
        let names = || std::iter::once(&letter.id).chain(&held.aliases).filter(is_meant);
        if !self.requested.is_empty() && !names().any(|name| self.requested.contains_key(name)) {
            if let Some(state @ Some(Absence::Unseen)) = self.requested.get_mut(&letter.id) {
                *state = Some(Absence::InOtherDlq);
            }
            self.note_longer_id(&letter.id);
            return Ok(false);
        }
        if let Some(reason) = &letter.reason {
            self.reasons.note(reason, |wanted| wanted.eq_ignore_ascii_case(reason));
        }
        let verdict = self.criteria.judge(LetterRow::of(held, resent), &self.causes).map(|fits| {
            fits && self.planned.as_mut().is_none_or(|plan| plan.take(Fingerprint::of(letter)))
                && self.criteria.only.as_mut().is_none_or(|only| only.take(letter))
        });
        let verdict = match verdict {
            Ok(true) => self.criteria.marked.take(names(), &letter.dlq).map(|()| true),
            other => other,
        };
        let accepted = verdict == Ok(true);
        self.matched += u64::from(accepted);
        for name in names() {
            if let Some(state @ Some(_)) = self.requested.get_mut(name) {
                *state = (!accepted).then_some(Absence::Excluded);
            }
        }
        verdict
    }

    fn note_longer_id(&mut self, id: &str) {
        if self.requested.len() <= MOST_IDS_COMPARED {
            for (start, state) in &mut self.requested {
                if *state == Some(Absence::Unseen) && id != start && id.starts_with(start) {
                    *state = Some(Absence::OnlyLonger);
                }
            }
        }
    }

    /// Fails once a jq program has passed a limit, since it can then judge no further message.
    pub fn check_limits(&self) -> crate::error::Result<()> {
        self.programs().try_for_each(|(option, program)| match program.failure() {
            Some(why) => Err(Error::failed(format!("cannot use {option}: {why}"))),
            None => Ok(()),
        })
    }

    pub fn refund(&mut self, skipped: u64) {
        self.matched -= skipped;
    }

    /// Accepts nothing beyond the next `count` messages.
    pub fn stop_after(&mut self, count: Option<u64>) {
        self.horizon = count;
    }

    /// Counts a scanned message, and says whether it comes early enough to be judged.
    pub fn count_scanned(&mut self) -> bool {
        let is_in_time = self.horizon != Some(0);
        self.horizon = self.horizon.map(|left| left.saturating_sub(1));
        is_in_time
    }

    pub fn into_marked(self) -> MarkedRows {
        self.criteria.marked
    }

    pub fn into_leftovers(mut self) -> Leftovers {
        let absent = |id: &String| Some((id.clone(), self.requested.get_mut(id)?.take()?));
        Leftovers {
            ids: self.criteria.ids.iter().filter_map(absent).collect(),
            seen: [("--reason", self.reasons), ("--cause", self.causes.seen.take())],
            causes: self.causes.into_renamed(),
            reviewed: self.criteria.only.unwrap_or_default(),
            planned: self.planned.map_or(0, |planned| planned.left()),
        }
    }
}

impl Criteria {
    /// Refuses selectors that could match nothing, and respells the causes as `summary` does.
    pub fn check(&mut self) -> crate::error::Result<()> {
        if self.since.zip(self.until).is_some_and(|(since, until)| since > until) {
            return Err(Error::usage("--since is later than --until, so nothing could match"));
        }
        for cause in &mut self.causes {
            if self.by.is_some() {
                self.prefixes.extend(Prefix::of_value(cause));
            } else if cause.is_empty() {
                return Err(Error::usage("cannot use --cause: it is empty"));
            } else if Cause::starts_an_id(cause.trim()) {
                *cause = cause.trim().to_ascii_lowercase();
                self.prefixes.extend(Prefix::of_cause(cause));
            } else {
                return Err(Error::usage(format!("cannot use --cause {cause:?}")).hint(
                    "give an id from `dlqctl summary`, or add the --by that gave this value",
                ));
            }
        }
        Ok(())
    }

    /// Lets these of `ids` be prefixes. They are those that were typed, since a list has whole ids.
    pub fn allow_prefixes(&mut self, typed: &[String]) {
        self.prefixes.extend(typed.iter().filter_map(|id| Prefix::of_id(id)));
    }

    /// One selector that turns a message down decides, even if another cannot judge it.
    fn judge(&self, row: LetterRow<'_>, causes: &WantedCauses) -> Result<bool, String> {
        let letter = row.letter;
        let selectors: [&dyn Fn() -> Result<bool, String>; 8] = [
            &|| self.judge_group(letter),
            &|| self.judge_reason(letter),
            &|| Ok(self.has_headers(letter)),
            &|| self.judge_death(letter),
            &|| self.judge_expiry(letter),
            &|| self.grep.as_ref().map_or(Ok(true), |it| grep::matches(it, &row.content())),
            &|| causes.judge(row),
            &|| self.judge_condition(row),
        ];
        let mut verdict = Ok(true);
        for selector in selectors {
            match selector() {
                Ok(false) => return Ok(false),
                judged => verdict = verdict.and(judged),
            }
        }
        match (&verdict, &self.only) {
            (Err(_), Some(only)) if !only.contains(letter) => Ok(false),
            _ => verdict,
        }
    }

    fn judge_group(&self, letter: &DeadLetter) -> Result<bool, String> {
        let Some(wanted) = &self.group else { return Ok(true) };
        Ok(letter.group.as_ref().ok_or("the group is not known")? == wanted)
    }

    fn judge_reason(&self, letter: &DeadLetter) -> Result<bool, String> {
        if self.reasons.is_empty() {
            return Ok(true);
        }
        let reason = letter.reason.as_ref().ok_or("the reason is not known")?;
        Ok(self.reasons.iter().any(|wanted| wanted.eq_ignore_ascii_case(reason)))
    }

    fn has_headers(&self, letter: &DeadLetter) -> bool {
        self.headers.iter().all(|(name, wanted)| {
            let headers = letter.all_headers();
            let value = headers.get(name).or_else(|| letter.native.get(name));
            value.is_some_and(|all| occurrences(all).iter().any(|it| it.to_text() == **wanted))
        })
    }

    fn judge_expiry(&self, letter: &DeadLetter) -> Result<bool, String> {
        match (self.expires_by, letter.expires_at) {
            (None, _) => Ok(true),
            (Some(deadline), Some(expiry)) => Ok(expiry <= deadline),
            (Some(_), None) if self.is_kept_forever && !letter.has_own_ttl() => Ok(false),
            (Some(_), None) => Err("no expiry is known".into()),
        }
    }

    fn judge_death(&self, letter: &DeadLetter) -> Result<bool, String> {
        let range = self.since.unwrap_or(Millis::MIN)..=self.until.unwrap_or(Millis::MAX);
        match (letter.died_at, letter.born_at) {
            _ if self.since.is_none() && self.until.is_none() => Ok(true),
            (Some(died), _) => Ok(range.contains(&died)),
            // It died between its birth and now, which can be enough to know.
            (None, Some(born)) if born > *range.end() => Ok(false),
            (None, Some(born)) if born >= *range.start() && *range.end() >= now() => Ok(true),
            _ => Err("the time of death is not known".into()),
        }
    }

    fn judge_condition(&self, row: LetterRow<'_>) -> Result<bool, String> {
        let verdict = self.condition.as_ref().map_or(Ok(true), |jq| jq.holds_for(row));
        verdict.map_err(|why| format!("--where failed: {why}"))
    }
}
