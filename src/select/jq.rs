//! jq programs, and the object that they see.

use std::str::FromStr;
use std::sync::Arc;

use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, ValT, Vars};
use jaq_json::{Num, Val};

use super::Cause;
use crate::model::{DeadLetter, Fields, Value};

/// jaq's parser recurses, so a deeper body counts as text.
const MAX_NESTING: usize = 128;

#[derive(Clone)]
pub struct Jq {
    pub(super) source: String,
    filter: Arc<Filter<JustLut<Val>>>,
}

impl FromStr for Jq {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
        let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
        let arena = Arena::default();
        let modules = Loader::new(definitions)
            .load(&arena, File { code: source, path: () })
            .map_err(|errors| errors.first().map(|(_, error)| syntax(error)).unwrap_or_default())?;
        let filter =
            Compiler::default().with_funs(functions).compile(modules).map_err(|errors| {
                let undefined = errors.iter().flat_map(|(_, errors)| errors).next();
                undefined
                    .map(|(name, kind)| format!("no {} is called {name}", kind.as_str()))
                    .unwrap_or_default()
            })?;
        Ok(Self { source: source.to_owned(), filter: Arc::new(filter) })
    }
}

fn syntax(error: &load::Error<&str>) -> String {
    let first = match error {
        load::Error::Io(errors) => errors.first().map(|(at, _)| ("no import", *at)),
        load::Error::Lex(errors) => errors.first().map(|(wanted, at)| (wanted.as_str(), *at)),
        load::Error::Parse(errors) => errors.first().map(|(wanted, at)| (wanted.as_str(), *at)),
    };
    match first {
        Some((wanted, "")) => format!("not valid jq: expected {wanted} at the end"),
        Some((wanted, at)) => format!("not valid jq: expected {wanted} at `{at}`"),
        None => "not valid jq".to_owned(),
    }
}

impl std::fmt::Debug for Jq {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.source.fmt(out)
    }
}

impl Jq {
    pub(super) fn run(&self, input: Val) -> impl Iterator<Item = Result<Val, String>> {
        let context = Ctx::<JustLut<Val>>::new(&self.filter.lut, Vars::new([]));
        self.filter.id.run((context, input)).map(|output| {
            output.map_err(|exception| match exception.get_err() {
                Ok(error) => format!("{:.200}", error.to_string()),
                Err(_) => "halted".to_owned(),
            })
        })
    }

    /// Whether any output is neither `false` nor `null`, as for jq's `select`.
    pub fn holds_for(&self, letter: &DeadLetter) -> Result<bool, String> {
        for output in self.run(view(letter)) {
            if output?.as_bool() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The first output: a string as it is, anything else as JSON.
    pub fn text_for(&self, letter: &DeadLetter) -> Result<String, String> {
        Ok(match self.run(view(letter)).next().transpose()?.unwrap_or_default() {
            Val::TStr(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            other => other.to_string(),
        })
    }
}

fn view(letter: &DeadLetter) -> Val {
    let optional = |text: &Option<String>| text.as_deref().map_or(Val::Null, string);
    let number = |number: Option<i64>| number.map_or(Val::Null, integer);
    let body = parse_json(&letter.body).unwrap_or_else(|| Val::utf8_str(letter.body.clone()));
    let fields = [
        ("id", string(&letter.id)),
        ("group", optional(&letter.group)),
        ("reason", optional(&letter.reason)),
        ("error", optional(&letter.error)),
        ("cause", Cause::of(letter).id().into()),
        ("dlq", string(&letter.dlq)),
        ("topic", string(&letter.topic)),
        ("routing_key", optional(&letter.routing_key)),
        ("born_at", number(letter.born_at)),
        ("died_at", number(letter.died_at)),
        ("expires_at", number(letter.expires_at)),
        ("failures", number(letter.failures.map(i64::from))),
        ("size", integer(letter.body.len() as i64)),
        ("headers", object(&letter.headers)),
        ("properties", object(&letter.native)),
        ("body", body),
    ];
    Val::obj(fields.into_iter().map(|(name, value)| (Val::utf8_str(name), value)).collect())
}

fn string(text: &str) -> Val {
    text.to_owned().into()
}

fn integer(number: i64) -> Val {
    Val::Num(Num::from_integral(number))
}

fn object(fields: &Fields) -> Val {
    Val::obj(fields.iter().map(|(name, value)| (string(name), plain(value))).collect())
}

fn plain(value: &Value) -> Val {
    match value.untagged() {
        Value::Text(text) => string(text),
        Value::Array(items) => items.iter().map(plain).collect(),
        Value::Table(fields) => object(fields),
        scalar => scalar.as_i64().map(integer).unwrap_or_else(|| {
            serde_json::to_vec(scalar).ok().and_then(|json| parse_json(&json)).unwrap_or_default()
        }),
    }
}

/// Strict JSON, with numbers kept as they were written. A byte order mark is skipped.
pub(super) fn parse_json(bytes: &[u8]) -> Option<Val> {
    let text = str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}');
    // jaq alone would also take NaN, comments and keys that are not strings.
    serde_json::from_str::<serde::de::IgnoredAny>(text).ok()?;
    (nesting(text.as_bytes()) <= MAX_NESTING)
        .then(|| jaq_json::read::parse_single(text.as_bytes()).ok())?
}

fn nesting(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'\\', true) => _ = bytes.next(),
            (b'"', _) => in_string = !in_string,
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// `body` indented, if it is JSON.
pub fn pretty_json(body: &[u8]) -> Option<String> {
    let style =
        jaq_json::write::Pp { indent: Some("  ".into()), sep_space: true, ..Default::default() };
    let mut text = Vec::new();
    jaq_json::write::write(&mut text, &style, 0, &parse_json(body)?).ok()?;
    String::from_utf8(text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(program: &str, body: &str) -> Result<bool, String> {
        let letter = DeadLetter {
            headers: Fields::from_iter([("tries", Value::U8(3))]),
            body: body.to_owned().into(),
            ..DeadLetter::default()
        };
        program.parse::<Jq>()?.holds_for(&letter)
    }

    #[test]
    fn the_body_is_parsed_when_it_is_json() {
        assert_eq!(holds(".body.total > 5 and .headers.tries == 3", r#"{"total":6}"#), Ok(true));
        assert_eq!(holds(".body.total > 5", r#"{"total":5}"#), Ok(false));
        assert_eq!(holds(r#".body == "NaN""#, "NaN"), Ok(true));
        assert!(holds(".body.total", "plain").is_err());
    }

    #[test]
    fn nothing_panics() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        assert_eq!(holds(r#".body | type == "string""#, &deep), Ok(true));
        assert_eq!(holds("halt", ""), Err("halted".into()));
        assert_eq!(holds("nonsense", ""), Err("no filter is called nonsense".into()));
        assert!(holds(".a ==", "").unwrap_err().starts_with("not valid jq"));
    }
}
