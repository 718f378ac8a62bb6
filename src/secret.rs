//! Keeping passwords out of what is printed or stored.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Masks the password in any URL, since a message may quote an argument that is a misplaced one.
pub fn without_credentials(text: &str) -> Cow<'_, str> {
    static CREDENTIALS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let variables =
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"DLQCTL_"));
        let mut given = std::env::args_os().chain(variables.map(|(_, value)| value));
        let (across_spaces, in_one_word) =
            (Regex::new(r"(?s)(://[^:/]*:).*@").ok()?, Regex::new(r"(://[^\s:/]*:)\S*@").ok()?);
        // Matching across spaces can also hide the words between a URL and a later `@`, so it is
        // done only if the operator gave credentials with a space in them.
        let has_space = given.any(|value| {
            let value = value.to_string_lossy();
            across_spaces
                .find(&value)
                .is_some_and(|found| found.as_str().contains(char::is_whitespace))
        });
        Some(if has_space { across_spaces } else { in_one_word })
    });
    match text.contains('@').then(|| CREDENTIALS.as_ref()).flatten() {
        Some(pattern) => pattern.replace_all(text, "$1***@"),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_in_urls_are_masked() {
        assert_eq!(without_credentials("no 'amqp://me:p@/ss@h:1/v'"), "no 'amqp://me:***@h:1/v'");
    }
}
