//! Paths in text. Only a file's own name is left of each.

use crate::model::RunInfo;

/// The paths that the runs name, the longest first. Only these can be found with their spaces.
pub fn named_in<'a>(runs: impl Iterator<Item = &'a RunInfo>) -> Vec<String> {
    let all = runs.flat_map(|info| {
        let words = info.command.iter().map(|word| word.rsplit('=').next().unwrap_or_default());
        let variables = info.environment.values().chain(info.env.values()).map(String::as_str);
        let libraries = info.targets.iter().flat_map(|target| &target.platform.library);
        let libraries = libraries.chain(&info.loader).map(|library| library.path.as_str());
        let drivers = info.targets.iter().flat_map(|target| &target.isolated);
        words.chain(variables).chain(libraries).chain(drivers.map(|driver| driver.icd.as_str()))
    });
    let is_path = |text: &&str| text.len() > 1 && text.contains(['/', '\\']);
    let mut paths: Vec<String> = all.filter(is_path).map(String::from).collect();
    paths.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
    paths.dedup();
    paths
}

/// Replaces the `known` paths, and the words that start as paths do.
pub fn remove_from(text: &str, known: &[String], rename: impl Fn(&str) -> String) -> String {
    // A file's name tells which library or source is meant. A folder's tells only whose it is.
    let file_name = |path: &str| match path.rsplit(['/', '\\']).next() {
        Some(name) if name.trim_matches('.').contains('.') => rename(name),
        _ => "PATH".into(),
    };
    let text = known.iter().fold(text.to_string(), |text, path| match text.contains(path) {
        true => text.replace(path, &file_name(path)),
        false => text,
    });
    let is_gap = |c: char| c.is_whitespace() || "\"'`=,;()[]<>".contains(c);
    let mut out = String::new();
    for piece in text.split_inclusive(is_gap) {
        let word = piece.trim_end_matches(is_gap);
        // A path may follow a colon, as in a list of folders or in "error:/tmp/a.cl".
        let after_colons = word.match_indices(':').map(|(at, _)| at + 1);
        let mut starts =
            [if word.starts_with("-I") { 2 } else { 0 }].into_iter().chain(after_colons);
        match starts.find(|&at| starts_path(&word[at..])) {
            Some(at) => out.extend([&word[..at], &file_name(&word[at..]), &piece[word.len()..]]),
            None => out.push_str(piece),
        }
    }
    out
}

/// "GB/s", "Mesa/X.org" and the divisor in "w /5.0f" are no paths.
fn starts_path(word: &str) -> bool {
    if let Some(rest) = word.strip_prefix('/') {
        return rest.starts_with(|c: char| c.is_alphabetic() || "._".contains(c))
            && rest.contains('/');
    }
    let rest = ["~/", "./", "../", "\\\\"].iter().find_map(|start| word.strip_prefix(start));
    let rest = rest.or_else(|| word.get(1..)?.strip_prefix(":\\"));
    rest.is_some_and(|rest| rest.starts_with(|c: char| c != '*' && c != '/'))
}
