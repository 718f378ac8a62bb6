//! Making sense of dead letters, before any selector looks at them.

use globset::GlobMatcher;

use super::{Jq, LetterRow};
use crate::broker::Held;
use crate::model::{Caveat, Decoder, LazyContent};

#[derive(Debug, Clone, Default)]
pub struct Interpreter {
    pub decoder: Decoder,
    pub conventions: Vec<Convention>,
}

/// Where the application behind some DLQs keeps a message's id, error and origin, as a profile says.
#[derive(Debug, Clone)]
pub struct Convention {
    pub dlqs: GlobMatcher,
    pub id: Option<Jq>,
    pub error: Option<Jq>,
    pub topic: Option<Jq>,
    pub group: Option<Jq>,
}

impl Interpreter {
    pub fn interpret(&self, held: &mut Held) {
        // A redacted copy is decoded already, and says all that it should.
        if let Some(Caveat::Redacted(_)) = held.letter.caveat {
            return;
        }
        held.read_framework();
        held.aliases.extend(held.letter.former_id.clone());
        if !held.content.is_kept() {
            held.content = LazyContent::new(self.decoder.clone());
        }
        // The first entry that has an answer counts, so it is applied last.
        for convention in self.conventions.iter().rev() {
            if convention.dlqs.is_match(&held.letter.dlq) {
                convention.apply(held);
            }
        }
    }
}

impl Convention {
    /// A message that does not follow the convention keeps what it has.
    fn apply(&self, held: &mut Held) {
        let answer = |program: &Option<Jq>| {
            let text = program.as_ref()?.text_for(LetterRow::of(held, None)).ok()?;
            (!["", "null"].contains(&text.as_str())).then_some(text)
        };
        let [id, error, topic, group] =
            [&self.id, &self.error, &self.topic, &self.group].map(answer);
        if let Some(id) = id.filter(|id| *id != held.letter.id) {
            let former = std::mem::replace(&mut held.letter.id, id);
            held.letter.former_id.get_or_insert_with(|| former.clone());
            held.aliases.push(former);
        }
        held.letter.error = error.or(held.letter.error.take());
        held.letter.group = group.or(held.letter.group.take());
        held.letter.topic = topic.unwrap_or(std::mem::take(&mut held.letter.topic));
    }
}
