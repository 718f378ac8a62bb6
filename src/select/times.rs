//! Times and durations as they are typed on the command line.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo};

use crate::model::{Millis, parse_date};

/// Parses a duration such as `90s`, `2h`, `1d 12h` or `3 days`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let span = text.trim().parse::<Span>().ok();
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
        .and_then(|duration| duration.try_into().ok())
        .ok_or_else(|| "give a number and a unit, such as 30s, 15m, 2h or 3d".to_owned())
}

/// Parses RFC 3339, a date and time in `local`, a duration before `now`, or epoch milliseconds.
pub fn parse_moment(text: &str, now: Millis, local: &TimeZone) -> Result<Millis, String> {
    let text = text.trim();
    if let Ok(number) = text.parse::<Millis>() {
        // Read as milliseconds, epoch seconds or a date without separators would select everything.
        return match number {
            0 | 1_000_000_000_000..10_000_000_000_000 => Ok(number),
            _ => Err(format!(
                "{number} is not epoch milliseconds, which have 13 digits: add 000 to epoch \
                 seconds, a unit (2h) to a duration, or dashes to a date (2026-03-01)"
            )),
        };
    }
    let ago = || {
        let duration = parse_duration(text.strip_suffix("ago").unwrap_or(text)).ok()?;
        now.checked_sub(duration.as_millis().try_into().ok()?)
    };
    (text == "now").then_some(now).or_else(|| parse_date(text, local)).or_else(ago).ok_or_else(
        || {
            "give RFC 3339 (2026-03-01T12:00:00Z), local time (\"2026-03-01 12:00\"), \
         a time ago (2h) or epoch milliseconds"
                .to_owned()
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOON: Millis = 1_772_366_400_000;

    #[test]
    fn every_spelling_gives_the_same_moment() {
        let paris = TimeZone::fixed(jiff::tz::offset(1));
        for text in [
            "2026-03-01T12:00:00Z",
            "2026-03-01T14:00:00+02:00",
            "2026-03-01 13:00",
            "1772366400000",
            "2h",
            "1h 60m",
            "2 hours ago",
        ] {
            assert_eq!(parse_moment(text, NOON + 7_200_000, &paris), Ok(NOON), "{text}");
        }
        assert_eq!(parse_moment("2026-03-01", 0, &paris), Ok(NOON - 13 * 3_600_000));
    }

    #[test]
    fn ambiguous_moments_are_refused() {
        let numbers = ["1772366400", "2", "202603011200", "20260301120000", "1772366400000000000"];
        for text in numbers.into_iter().chain(["01/02/2026", "-2h", "1 month", ""]) {
            assert!(parse_moment(text, NOON, &TimeZone::UTC).is_err(), "{text}");
        }
    }
}
