//! The documents' commands are accepted, and their links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;
use clap::error::ErrorKind;

use super::Cli;
use super::help::EXAMPLES;

fn documents() -> Vec<(PathBuf, String)> {
    let in_folder = |folder| fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    let entries = [".", "docs", "docs/guides"].into_iter().flat_map(|it| in_folder(it).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "md"));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The arguments of each `clstress` command in shell blocks and in inline code.
fn commands(text: &str) -> Vec<Vec<String>> {
    let mut lines = Vec::new();
    for (at, part) in text.replace("\\\n", " ").split("```").enumerate() {
        match part.strip_prefix("sh\n") {
            _ if at % 2 == 0 => lines.extend(part.split('`').skip(1).step_by(2).map(String::from)),
            Some(block) => lines.extend(block.lines().map(|line| line.trim().to_string())),
            None => {}
        }
    }
    let command = |line: &String| {
        let rest = ["clstress ", "scripts/run "].iter().find_map(|it| line.strip_prefix(it))?;
        // The last line of a script in quotes has only the closing one.
        let words = shlex::split(rest).or_else(|| shlex::split(rest.strip_suffix('\'')?)).unwrap();
        let words = words.into_iter().take_while(|word| !word.starts_with(['>', '|', '[']));
        let mut words = Vec::from_iter(["clstress".to_string()].into_iter().chain(words));
        // A driver's path must exist to be accepted, and the reader's does not exist here.
        for at in 1..words.len() {
            if words[at - 1] == "--driver" {
                words[at] = format!("driver{at}=libdriver.so");
            }
        }
        Some(words)
    };
    lines.iter().filter_map(command).collect()
}

fn anchor(heading: &str) -> String {
    let is_kept = |it: &char| it.is_alphanumeric() || [' ', '-', '_'].contains(it);
    String::from_iter(heading.trim().to_lowercase().chars().filter(is_kept)).replace(' ', "-")
}

#[test]
fn every_command_is_accepted() {
    let mut accepted = 0;
    let examples = EXAMPLES.lines().filter_map(|it| it.strip_prefix("  ")?.split("  ").next());
    let examples = format!("```sh\n{}\n```", Vec::from_iter(examples).join("\n"));
    for (path, text) in documents().into_iter().chain([("--help".into(), examples)]) {
        for words in commands(&text) {
            // Running text may name a command without its operands, or with a placeholder.
            let is_partial = words.len() <= 3 && words.iter().all(|word| !word.starts_with('-'));
            match Cli::try_parse_from(&words).map_err(|error| (error.kind(), error)) {
                Ok(_) | Err((ErrorKind::DisplayHelp | ErrorKind::DisplayVersion, _)) => {
                    accepted += 1
                }
                Err((ErrorKind::MissingRequiredArgument, _)) if is_partial => {}
                Err(_) if words.iter().any(|word| ["COMMAND", "SHELL"].contains(&&**word)) => {}
                Err((_, error)) => panic!("{}: {}\n{error}", path.display(), words.join(" ")),
            }
        }
    }
    assert!(accepted > 50, "{accepted}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for (path, text) in documents() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                headings.any(|line| anchor(line.trim_start_matches('#')) == wanted)
            };
            if !target.exists() || !wanted.is_empty() && !has_heading() {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
