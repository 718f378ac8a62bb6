//! Numbers and times as spreadsheets save them.

use std::ops::Range;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;

use crate::model::{Millis, parse_date};

/// Parses a whole number. It may have its thousands grouped, end in `.0`, or be in scientific
/// notation that has kept all its digits.
pub fn whole(text: &str) -> Option<i64> {
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    let text = text.trim().trim_start_matches('\'');
    let (sign, text) = text.strip_prefix(['-', '−']).map_or((1, text), |rest| (-1, rest));
    let size = match text.split_once(['E', 'e']) {
        Some((mantissa, exponent)) => scientific(mantissa, exponent.parse().ok()?),
        None => grouped(text).or_else(|| {
            let (number, zeros) = text.rsplit_once(['.', ','])?;
            zeros.bytes().all(|digit| digit == b'0').then(|| grouped(number))?
        }),
    };
    size.map(|size| sign * size)
}

fn digits(text: &str) -> Option<i64> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

fn grouped(text: &str) -> Option<i64> {
    const SEPARATORS: [char; 7] = [',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}'];
    let Some(separator) = text.chars().find(|c| SEPARATORS.contains(c)) else {
        return digits(text);
    };
    let (first, rest) = text.split_once(separator)?;
    // Indian numbers have groups of two digits, but the last group always has three.
    let regular = (1..=3).contains(&first.len())
        && rest.split(separator).all(|group| matches!(group.len(), 2 | 3))
        && rest.rsplit(separator).next()?.len() == 3;
    regular.then(|| digits(&text.replace(separator, "")))?
}

fn scientific(mantissa: &str, exponent: usize) -> Option<i64> {
    let (units, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let (kept, rest) = fraction.split_at_checked(exponent)?;
    rest.bytes().all(|digit| digit == b'0').then(|| digits(&format!("{units}{kept}")))?
}

/// Parses a date, or an epoch time in any unit. The error says what is wrong with the text.
pub fn instant(text: &str, local: &TimeZone) -> Result<Millis, &'static str> {
    let fractional_seconds = || {
        let (seconds, fraction) = text.trim().split_once(['.', ','])?;
        let seconds = digits(seconds).filter(|seconds| SECONDS.contains(seconds))?;
        digits(fraction)
            .and(digits(&format!("{fraction:0<3.3}")))
            .map(|millis| seconds * 1000 + millis)
    };
    match whole(text) {
        Some(number) if DAY_NUMBERS.contains(&number) => Err("is a spreadsheet's day number"),
        Some(number) => Ok(compact_date(number, local).unwrap_or(as_millis(number))),
        None => fractional_seconds().map_or_else(|| date(text, local), Ok),
    }
}

/// Spreadsheets count the years 2000 to 2099 so, from 1900 or from 1904.
const DAY_NUMBERS: Range<i64> = 35_064..73_051;

/// Reads 20260125 and 20260125150400, which as epoch times would be in 1970 and 2612.
fn compact_date(number: i64, local: &TimeZone) -> Option<Millis> {
    let with_clock = match number {
        20_000_101..21_000_101 => number * 1_000_000,
        200_001_010_000..210_001_010_000 => number * 100,
        20_000_101_000_000..21_000_101_000_000 => number,
        _ => return None,
    };
    let at = DateTime::strptime("%Y%m%d%H%M%S", with_clock.to_string()).ok()?;
    Some(local.to_timestamp(at).ok()?.as_millisecond())
}

/// These epoch seconds are the years 2001 to 2286.
const SECONDS: Range<i64> = 1_000_000_000..10_000_000_000;

/// Converts from seconds, microseconds or nanoseconds if that unit puts the time within
/// [`SECONDS`]. Any other number is taken for milliseconds.
pub fn as_millis(number: i64) -> Millis {
    match number {
        _ if SECONDS.contains(&number) => number * 1000,
        _ if SECONDS.contains(&(number / 1_000_000)) => number / 1000,
        _ if SECONDS.contains(&(number / 1_000_000_000)) => number / 1_000_000,
        _ => number,
    }
}

/// Whether `text` is `exact` with less precision, rather than another time.
pub fn stands_for(text: &str, exact: Millis, local: &TimeZone) -> bool {
    let precision = |at: Millis| match whole(text) {
        Some(_) => (0..8)
            .map(|zeros| 10i64.pow(zeros))
            .take_while(|unit| at % unit == 0)
            .last()
            .unwrap_or(1),
        None if text.contains(':') => 60_000,
        None => 86_400_000,
    };
    let readings = [local, &TimeZone::UTC].map(|zone| instant(text, zone));
    readings.into_iter().flatten().any(|at| at.abs_diff(exact) < precision(at).unsigned_abs())
}

/// Parses a date with or without a time of day. It is in the zone `local` unless it names an
/// offset.
fn date(text: &str, local: &TimeZone) -> Result<Millis, &'static str> {
    const UNREADABLE: &str = "is neither a date nor epoch milliseconds";
    let text = text.trim().trim_start_matches('\'');
    if text.contains(['E', 'e']) && text.replace(',', ".").parse::<f64>().is_ok() {
        return Err("was rounded by a spreadsheet");
    }
    let (text, zone) = match ["UTC", "GMT", "Z"].iter().find_map(|utc| text.strip_suffix(utc)) {
        Some(text) => (text.trim_end(), &TimeZone::UTC),
        None => (text, local),
    };
    let rfc2822 = || jiff::fmt::rfc2822::parse(text).ok().map(|at| at.timestamp().as_millisecond());
    if let Some(at) = parse_date(text, zone).or_else(rfc2822) {
        return Ok(at);
    }
    let (day, clock) = split_clock(text);
    let time =
        if clock.is_empty() { Time::midnight() } else { time_of_day(clock).ok_or(UNREADABLE)? };
    let day = match readings(day)[..] {
        [] => return Err(UNREADABLE),
        [one, other, ..] if one != other => return Err("could be day first or month first"),
        [day, ..] => day,
    };
    zone.to_timestamp(day.to_datetime(time)).map(|at| at.as_millisecond()).map_err(|_| UNREADABLE)
}

/// Splits a date into its day and its time of day, which may be empty.
fn split_clock(text: &str) -> (&str, &str) {
    let Some(colon) = text.find(':') else { return (text, "") };
    let day = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    (day.trim_end_matches([' ', ',', 'T']), &text[day.len()..])
}

fn time_of_day(clock: &str) -> Option<Time> {
    let clock = clock.replace(',', ".").replace(char::is_whitespace, "");
    ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p"]
        .iter()
        .find_map(|spelling| Time::strptime(spelling, &clock).ok())
}

/// Returns every day that the text could mean.
fn readings(day: &str) -> Vec<Date> {
    #[rustfmt::skip]
    const SPELLINGS: [&str; 21] = [
        "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日",
        "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y",
        "%d.%m.%y", "%d/%m/%y", "%m/%d/%y",
        "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y",
        "%a, %d %b %Y", "%A, %B %d, %Y",
    ];
    let days = SPELLINGS.iter().filter_map(|spelling| Date::strptime(spelling, day).ok());
    // `%Y` also takes two digits, as a year of the first century.
    days.filter(|day| day.year() >= 1900).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_survive_their_spelling() {
        for text in [
            " 1767225600123 ",
            "1767225600123.0",
            "1767225600123,00",
            "1767225600123.000",
            "1,767,225,600,123",
            "1,767,225,600,123.00",
            "1.767.225.600.123",
            "1\u{202f}767\u{202f}225\u{202f}600\u{202f}123",
            "1.767225600123E+12",
            "'1767225600123",
        ] {
            assert_eq!(whole(text), Some(1_767_225_600_123), "{text}");
        }
        assert_eq!(whole("'-5"), Some(-5));
        for text in
            ["", "1.76723E+12", "1.5", "12.01.2026", "1e999999999999", "99999999999999999999"]
        {
            assert_eq!(whole(text), None, "{text}");
        }
    }

    #[test]
    fn dates_are_read_unless_ambiguous() {
        let zone = TimeZone::fixed(jiff::tz::offset(8));
        let expected = parse_date("2026-01-25T15:04:00+08:00", &zone).unwrap();
        for text in [
            "2026-01-25 15:04:00",
            "2026-01-25 07:04:00 UTC",
            "2026-01-25T07:04:00Z",
            "2026/1/25 15:04",
            "25.01.2026 15:04:00,000",
            "1/25/2026 3:04 PM",
            "01/25/26 03:04:00 pm",
            "25/01/2026 15:04",
            "25-Jan-26 15:04",
            "Jan 25, 2026, 3:04:00 PM",
            "2026年1月25日 15:04:00",
            "Sun, 25 Jan 2026 07:04:00 GMT",
            "Sun, 25 Jan 2026 08:04:00 +0100",
        ] {
            assert_eq!(date(text, &zone), Ok(expected), "{text}");
        }
        assert!(date("02/02/2026", &zone).is_ok());
        assert_eq!(date("01/02/2026 10:00", &zone), Err("could be day first or month first"));
        assert_eq!(date("1,76723E+12", &zone), Err("was rounded by a spreadsheet"));
        assert!(date("soon", &zone).is_err());
        assert_eq!(instant("20260125150400", &zone), Ok(expected));
        assert_eq!(instant("202601251504", &zone), Ok(expected));
        assert_eq!(instant("20260125", &zone), date("2026-01-25", &zone));
        assert_eq!(instant("46047", &zone), Err("is a spreadsheet's day number"));
    }
}
