//! The servers' JSON, which is not quite JSON: its map keys can be numbers or objects.

use serde::de::DeserializeOwned;

use super::{Fault, Reply};

/// A number key becomes its text, and an object key an empty string.
pub fn parse<T: DeserializeOwned>(text: &[u8]) -> Reply<T> {
    serde_json::from_slice(&with_string_keys(text)).map_err(Fault::malformed)
}

fn with_string_keys(mut text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    // Each open bracket, and where it starts in `out` if it opens a key.
    let mut open: Vec<(u8, Option<usize>)> = Vec::new();
    let mut at_key = false;
    while let Some(&first) = text.first() {
        let (token, rest) = text.split_at(token_length(text));
        text = rest;
        match first {
            _ if first.is_ascii_whitespace() => continue,
            b'-' | b'0'..=b'9' if at_key => out.extend([b"\"", token, b"\""].concat()),
            b'{' | b'[' => {
                open.push((first, at_key.then_some(out.len())));
                out.push(first);
            }
            b'}' | b']' => match open.pop() {
                Some((_, Some(key_start))) => {
                    out.truncate(key_start);
                    out.extend(b"\"\"");
                }
                _ => out.push(first),
            },
            _ => out.extend(token),
        }
        at_key = matches!((first, open.last()), (b'{' | b',', Some((b'{', _))));
    }
    out
}

/// Returns the length of the string, the number or the single byte that `text` starts with.
fn token_length(text: &[u8]) -> usize {
    let mut escaped = false;
    let mut rest = text.iter().skip(1);
    match text[0] {
        b'"' => rest
            .position(|&byte| {
                let closes = byte == b'"' && !escaped;
                escaped = byte == b'\\' && !escaped;
                closes
            })
            .map_or(text.len(), |inside| inside + 2),
        b'-' | b'0'..=b'9' => 1 + rest.take_while(|byte| byte.is_ascii_digit()).count(),
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::super::seeded;
    use super::*;

    #[test]
    fn number_and_object_keys_are_read() {
        let text = br#"{"a":{0:"x", -1 :"y"},"b":{{"q":{1:2}}:{"n":[1,2.5e3]}}}"#;
        let expected = json!({"a": {"0": "x", "-1": "y"}, "b": {"": {"n": [1, 2500.0]}}});
        assert_eq!(parse::<Value>(text), Ok(expected));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn true_json_is_left_alone(key in r#"[{}\[\],:"\\0-9 a]{0,12}"#, number: i64) {
            let value = json!({&key: [number, {&key: &key}, [number, &key]], "z": number});
            prop_assert_eq!(parse(&serde_json::to_vec_pretty(&value).unwrap()), Ok(value));
        }

        #[test]
        fn repairs_stay_in_proportion(text in r#"[{}\[\],:"\\0-9 -]{0,60}"#) {
            prop_assert!(with_string_keys(text.as_bytes()).len() <= 3 * text.len());
        }
    }
}
