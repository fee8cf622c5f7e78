//! Keeps text from a driver or a user mere text, and words numbers for reading.

/// One line with nothing that moves the cursor, starts an escape sequence or reorders text.
pub fn plain(text: &str) -> String {
    let safe = |c: char| match c {
        '\t' | '\n' | '\r' | '\0' | '\u{2028}' | '\u{2029}' => ' ',
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' => '\u{fffd}',
        '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => '\u{fffd}',
        c if c.is_control() => '\u{fffd}',
        c => c,
    };
    text.chars().map(safe).collect()
}

/// A cell that no spreadsheet takes for a formula.
pub fn cell(text: &str) -> String {
    let text = plain(text);
    let formula = text.trim_start().starts_with(['=', '+', '-', '@', '\'']);
    if formula { format!("'{text}") } else { text }
}

/// Text that Markdown shows as it is.
pub fn markdown(text: &str) -> String {
    let chars: Vec<char> = plain(text).trim().chars().collect();
    let mut escaped = String::new();
    for (index, &c) in chars.iter().enumerate() {
        let in_word = || {
            index > 0
                && chars[index - 1].is_alphanumeric()
                && chars.get(index + 1).is_some_and(|next| next.is_alphanumeric())
        };
        let special = match c {
            '_' => !in_word(),
            '-' | '+' | '=' => index == 0,
            _ => "\\`*[]<>|#&~$".contains(c),
        };
        if special {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// A part of a file name that is legal everywhere.
pub fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    slug.truncate(80);
    slug
}

/// At most `limit` characters. The middle goes, since names often differ only at the end.
pub fn shorten(text: &str, limit: usize) -> String {
    let chars: Vec<char> = text.chars().collect();
    if chars.len() <= limit {
        return text.to_string();
    }
    let tail = limit / 3;
    let head = limit.saturating_sub(tail + 1);
    chars[..head].iter().chain(&['…']).chain(&chars[chars.len() - tail..]).collect()
}

/// `value` with at least `digits` significant digits, and never an exponent.
pub fn significant(value: f64, digits: i32) -> String {
    let magnitude = if value.is_normal() { value.abs().log10().floor() as i32 } else { digits };
    format!("{value:.*}", (digits - 1 - magnitude).clamp(0, 15) as usize)
}

/// "1.50" becomes "1.5", and "2.00" becomes "2".
pub fn trim_zeros(number: String) -> String {
    match number.contains('.') {
        true => number.trim_end_matches('0').trim_end_matches('.').to_string(),
        false => number,
    }
}

/// "0.0421", "12.3", "22,200".
pub fn number(value: f64) -> String {
    let mut text = significant(value, 3);
    if value >= 999.5 {
        for index in (1..text.len()).rev().skip(2).step_by(3) {
            text.insert(index, ',');
        }
    }
    text
}

/// "45.1 us", "1.20 s".
pub fn latency(us: f64) -> String {
    let (value, unit) = in_time_unit(us);
    format!("{} {unit}", number(value))
}

pub fn in_time_unit(us: f64) -> (f64, &'static str) {
    match us {
        ..999.5 => (us, "us"),
        ..999_500.0 => (us / 1e3, "ms"),
        _ => (us / 1e6, "s"),
    }
}

/// "12%", "2.5%".
pub fn percent(share: f64) -> String {
    let percent = share * 100.0;
    format!("{}%", if percent < 10.0 { (percent * 10.0).round() / 10.0 } else { percent.round() })
}

/// "0.41 to 0.52".
pub fn range((low, high): (f64, f64), word: fn(f64) -> String) -> String {
    if high / low > 1e6 { "too wide".into() } else { format!("{} to {}", word(low), word(high)) }
}

/// "1.17x", "3.6x" or "23x", for a ratio or its inverse, whichever is above 1.
pub fn factor(ratio: f64) -> String {
    match ratio.max(1.0 / ratio) {
        factor @ ..1.995 => format!("{factor:.2}x"),
        factor @ ..9.95 => format!("{factor:.1}x"),
        factor @ ..999.5 => format!("{factor:.0}x"),
        factor => format!("{}x", number(factor)),
    }
}

/// "23x slower".
pub fn times(ratio: f64) -> String {
    match factor(ratio) {
        even if even == "1.00x" => even,
        factor => format!("{factor} {}", if ratio < 1.0 { "slower" } else { "faster" }),
    }
}

/// " (95% interval 6.1x to 24x slower)", or nothing without one.
pub fn interval(ends: Option<(f64, f64)>) -> String {
    ends.map(|ends| format!(" (95% interval {})", span(ends))).unwrap_or_default()
}

/// "6.1x to 24x slower", "1.30x slower to 1.20x faster".
pub fn span((low, high): (f64, f64)) -> String {
    if high / low > 1e4 {
        "too wide".to_string()
    } else if low >= 1.0 {
        format!("{} to {}", factor(low), times(high))
    } else if high <= 1.0 {
        format!("{} to {}", factor(high), times(low))
    } else {
        format!("{} to {}", times(low), times(high))
    }
}

/// "a, b, c and 4 more".
pub fn some_of(items: impl IntoIterator<Item = String>, limit: usize, separator: &str) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(limit).collect::<Vec<_>>().join(separator);
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Rows that stand together under a heading, which may be empty.
pub type Group<T> = (String, Vec<T>);

/// The rows in groups, in the order in which their headings first come.
pub fn grouped<T>(rows: impl IntoIterator<Item = (String, T)>) -> Vec<Group<T>> {
    let mut groups: Vec<Group<T>> = Vec::new();
    for (heading, row) in rows {
        match groups.iter_mut().rfind(|(known, _)| *known == heading) {
            Some((_, rows)) => rows.push(row),
            None => groups.push((heading, vec![row])),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_text_stays_text() {
        assert_eq!(plain("a\x1b[2J\u{9b}\u{202e}\nb"), "a\u{fffd}[2J\u{fffd}\u{fffd} b");
        assert_eq!(cell("\t=1+1"), "' =1+1");
        assert_eq!(cell("PoCL 3.1+debian"), "PoCL 3.1+debian");
        assert_eq!(markdown("<b>[x](y)|_z_ CL_OK"), r"\<b\>\[x\](y)\|\_z\_ CL_OK");
        assert_eq!(slug("../../C:\\Gpu №1"), "c-gpu-1");
    }

    #[test]
    fn a_ratio_is_never_a_fraction() {
        let words = [0.0427, 0.8, 0.999, 1.17, 3.64, 2500.0].map(times).join("; ");
        assert_eq!(
            words,
            "23x slower; 1.25x slower; 1.00x; 1.17x faster; 3.6x faster; 2,500x faster"
        );
        assert_eq!(span((0.04, 0.2)), "5.0x to 25x slower");
        assert_eq!(span((0.8, 1.1)), "1.25x slower to 1.10x faster");
    }

    #[test]
    fn numbers_read_well() {
        let numbers = [0.0, 0.04213, 12.34, 999.7, 22_200.4, 1_234_567.0].map(number);
        assert_eq!(numbers, ["0", "0.0421", "12.3", "1,000", "22,200", "1,234,567"]);
        assert_eq!([45.12, 1500.0, 1.2e6].map(latency), ["45.1 us", "1.50 ms", "1.20 s"]);
        assert_eq!(shorten("a very long name #2", 10), "a very… #2");
    }
}
