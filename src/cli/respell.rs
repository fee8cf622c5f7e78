//! The right spelling for a value that was typed as several words: `--threads 1 2 4`.

use clap::{Arg, ArgAction, Command};

use crate::report::quote;

/// "--threads 1,2,4 --mem 20MiB", if the command line would be good with those.
pub fn respelt(command: &Command, words: &[String]) -> Option<String> {
    let flags = words.get(1).and_then(|name| command.find_subcommand(name)).unwrap_or(command);
    let (mut line, mut changed) = (Vec::new(), Vec::new());
    for stretch in words.chunk_by(|_, next| !next.starts_with('-')) {
        let (name, attached) = match stretch[0].split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (stretch[0].as_str(), None),
        };
        let values: Vec<&str> =
            attached.into_iter().chain(stretch[1..].iter().map(String::as_str)).collect();
        let is_named =
            |flag: &&Arg| flag.get_long().is_some_and(|long| name == format!("--{long}"));
        match flags.get_arguments().find(is_named) {
            Some(flag) if values.len() > 1 && flag.get_action().takes_values() => {
                let each = joined(flag, &values).into_iter().flat_map(|value| [name.into(), value]);
                let right: Vec<String> = each.collect();
                changed.extend(right.iter().map(|word| quote(word)));
                line.extend(right);
            }
            _ => line.extend_from_slice(stretch),
        }
    }
    let is_good = !changed.is_empty() && command.clone().try_get_matches_from(line).is_ok();
    is_good.then(|| changed.join(" "))
}

/// What the flag should be given: one value, or one for each time that it is repeated.
fn joined(flag: &Arg, words: &[&str]) -> Vec<String> {
    let value_name = flag.get_value_names().and_then(<[_]>::first).map(|name| name.as_str());
    let is_list = flag.get_value_delimiter().is_some()
        || matches!(value_name, Some("COUNTS" | "SIZES" | "ORDERS"));
    if is_list {
        let is_numeric = flag.get_value_delimiter().is_none();
        let one_item = |before: &&str, next: &&str| {
            let is_unit = is_numeric && next.starts_with(char::is_alphabetic);
            is_unit || before.ends_with([',', '.', ':']) || next.starts_with([',', '.', ':'])
        };
        vec![words.chunk_by(one_item).map(<[_]>::concat).collect::<Vec<_>>().join(",")]
    } else if matches!(flag.get_action(), ArgAction::Append) {
        // `--label old=PoCL 3` is one value, and `--label a=b c=d` two.
        let are_pairs = words[0].contains('=');
        let values = words.chunk_by(|_, next| are_pairs && !next.contains('='));
        values.map(|words| words.join(" ")).collect()
    } else if matches!(value_name, Some("TIME" | "PERCENT" | "WxH")) {
        vec![words.concat()]
    } else {
        vec![words.join(" ")]
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn a_value_in_several_words_gets_its_spelling() {
        let respelt = |line: &str| {
            let words: Vec<_> = format!("clstress {line}").split(' ').map(String::from).collect();
            super::respelt(&crate::cli::Cli::command(), &words).map(|text| text.replace('"', "'"))
        };
        for (typed, right) in [
            ("--threads 1 2 4", "--threads 1,2,4"),
            ("check --threads=1, 2 --json", "--threads 1,2"),
            ("--threads 1 .. 8 --mem 20 MiB", "--threads 1..8 --mem 20MiB"),
            ("run --mem 1 MiB 5 MiB", "--mem 1MiB,5MiB"),
            ("--queue private shared --seed 2", "--queue private,shared"),
            ("--duration 1 m 30 s", "--duration 1m30s"),
            ("report RUN --title My run", "--title 'My run'"),
            ("--label a=PoCL 3 b=c", "--label 'a=PoCL 3' --label b=c"),
        ] {
            assert_eq!(respelt(typed).as_deref(), Some(right));
        }
        for typed in
            ["--threads 4 check", "--mem 20 30", "--repeat 1 2", "--json 1 2", "--thread 1"]
        {
            assert_eq!(respelt(typed), None, "{typed}");
        }
    }
}
