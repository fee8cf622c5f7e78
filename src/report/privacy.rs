//! Keeps who and where out of what is meant to be posted.

use std::path::Path;

use crate::model::{FILE_PREFIX, RunInfo};

/// The folders that hold everybody's home.
const HOME_PARENTS: [&str; 4] = ["/home/", "/Users/", ":\\Users\\", ":/Users/"];
const HOME: &str = "$HOME";
const HOST: &str = "HOST";
const USER: &str = "USER";

#[derive(Clone, Debug, Default)]
pub struct Privacy {
    pub homes: Vec<String>,
    pub users: Vec<String>,
    pub hosts: Vec<String>,
    /// The names that the user gave to targets and files, which may hold a user's or a host's.
    pub chosen: Vec<String>,
}

impl Privacy {
    /// Of the current user, and of the hosts of `runs`.
    pub fn of<'a>(runs: impl IntoIterator<Item = &'a RunInfo>) -> Self {
        let (home, runs) = (std::env::home_dir(), Vec::from_iter(runs));
        let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
        let users = ["USER", "LOGNAME", "USERNAME", "SUDO_USER"].into_iter();
        let users = users.filter_map(|name| std::env::var(name).ok());
        Self {
            users: users.chain(home.as_deref().and_then(Path::file_name).map(text)).collect(),
            homes: home.iter().map(|home| text(home.as_os_str())).collect(),
            hosts: runs.iter().map(|info| info.machine.host.clone()).collect(),
            chosen: runs.into_iter().flat_map(chosen_names).collect(),
        }
    }

    pub fn scrub(&self, text: &str) -> String {
        let mut text = text.to_string();
        for home in self.homes.iter().map(|home| home.trim_end_matches(['/', '\\'])) {
            text = replace_word(&text, home, HOME);
        }
        for parent in HOME_PARENTS.into_iter().rev() {
            text = replace_homes_in(&text, parent);
        }
        for host in &self.hosts {
            text = replace_word(&replace_word(&text, host, HOST), short_name(host), HOST);
        }
        self.chosen
            .iter()
            .for_each(|name| text = replace_word(&text, name, &self.scrub_name(name)));
        self.users.iter().fold(text, |text, user| replace_word(&text, user, USER))
    }

    /// The same, and the names go in any letter case.
    pub fn scrub_any_case(&self, text: &str) -> String {
        self.replace_names(&self.scrub(text), |_, starts_word, ends_word| starts_word && ends_word)
    }

    /// For a name that the user chose, such as `kimbench` or `Lab7_run`.
    pub fn scrub_name(&self, name: &str) -> String {
        // The shorter a name, the more words hold it by chance.
        self.replace_names(name, |length, starts_word, ends_word| match length {
            ..=2 => starts_word && ends_word,
            3 => starts_word || ends_word,
            _ => true,
        })
    }

    /// Finds the names in any case and with any punctuation, where `counts` agrees.
    fn replace_names(&self, text: &str, counts: fn(usize, bool, bool) -> bool) -> String {
        let fold = |c: char| c.to_lowercase().next().filter(|c| c.is_alphanumeric());
        let folded = |text: &str| Vec::from_iter(text.chars().map(fold));
        let hosts = self.hosts.iter().flat_map(|host| [&**host, short_name(host)]);
        let users = self.users.iter().map(|user| (folded(user), USER));
        let mut names = Vec::from_iter(hosts.map(|host| (folded(host), HOST)).chain(users));
        names.retain(|(name, _)| name.iter().any(Option::is_some));
        names.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        let (chars, text) = (Vec::from_iter(text.chars()), folded(text));
        let is_letter = |at: usize| chars.get(at).is_some_and(|c| c.is_alphabetic());
        let (mut out, mut at) = (String::new(), 0);
        while at < chars.len() {
            let starts_word = at == 0 || !is_letter(at - 1);
            let found = names.iter().find(|(name, _)| {
                text[at..].starts_with(name)
                    && counts(name.len(), starts_word, !is_letter(at + name.len()))
            });
            match found {
                Some((_, replacement)) => out += replacement,
                None => out.push(chars[at]),
            }
            at += found.map_or(1, |(name, _)| name.len());
        }
        out
    }

    /// The start of `path`, through its last part that is a home or names a user or a host.
    pub fn private_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        const SEPARATORS: [char; 2] = ['/', '\\'];
        let ends = path.match_indices(SEPARATORS).map(|(at, _)| at).chain([path.len()]);
        let is_private = |folder: &&str| {
            let (parent, name) = folder.split_at(folder.rfind(SEPARATORS).map_or(0, |at| at + 1));
            self.homes.iter().any(|home| home == folder)
                || HOME_PARENTS.iter().any(|homes| parent.ends_with(homes))
                || self.scrub_any_case(name) != name
        };
        ends.map(|end| &path[..end])
            .rfind(is_private)
            .filter(|_| path.contains('/') || path.contains(":\\"))
    }

    /// The start of `name`, up to anything private: a program can still search for that.
    pub fn public_start<'a>(&self, name: &'a str) -> &'a str {
        let scrubbed = self.scrub(name);
        let changed = name.char_indices().zip(scrubbed.chars()).find(|((_, was), is)| was != is);
        changed.map_or(name, |((at, _), _)| &name[..at])
    }
}

fn chosen_names(info: &RunInfo) -> Vec<String> {
    let labels = info.targets.iter().map(|target| &*target.label);
    let stems = info.scenarios.keys().filter_map(|name| name.strip_prefix(FILE_PREFIX));
    let files = info.scenarios.values().flat_map(|scenario| &scenario.file);
    let kernels = files.flat_map(|file| file.kernels.keys().map(String::as_str));
    let parts = info.command.iter().flat_map(|word| word.split(['/', '\\', '=']));
    let typed = parts.filter(|part| part.ends_with(".scn"));
    labels.chain(stems).chain(kernels).chain(typed).map(String::from).collect()
}

fn short_name(host: &str) -> &str {
    host.split('.').next().unwrap_or_default()
}

/// Replaces `word` wherever it is not part of a longer word.
pub fn replace_word(text: &str, word: &str, by: &str) -> String {
    if word.is_empty() {
        return text.to_string();
    }
    let mut out = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric)
            && !text[end..].starts_with(char::is_alphanumeric)
        {
            out.extend([&text[copied..start], by]);
            copied = end;
        }
    }
    out + &text[copied..]
}

/// The users whose homes `text` names.
pub fn home_owners(text: &str) -> impl Iterator<Item = String> {
    let rests = HOME_PARENTS.into_iter().flat_map(|parent| text.split(parent).skip(1));
    rests.map(|rest| rest.chars().take_while(|&c| in_name(c)).collect())
}

fn in_name(c: char) -> bool {
    c.is_alphanumeric() || "._-@".contains(c)
}

/// Drivers also print the homes of other users, such as whoever built them.
fn replace_homes_in(text: &str, parent: &str) -> String {
    let mut pieces = text.split(parent);
    let mut out = pieces.next().unwrap_or_default().to_string();
    for piece in pieces {
        if parent.starts_with(':') {
            // The drive's letter.
            out.pop();
        }
        out.extend([HOME, piece.trim_start_matches(in_name)]);
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_homes_go_and_longer_words_stay() {
        let privacy = Privacy {
            homes: vec!["/srv/people/al/".into(), "/".into()],
            users: vec!["al".into(), String::new()],
            hosts: vec!["lab7.example.org".into()],
            chosen: vec!["lab7new".into(), "final".into()],
        };
        assert_eq!(
            privacy.scrub("al@lab7 (lab7.example.org): /srv/people/al/a.so, /tmp/cache-al, alloc"),
            "USER@HOST (HOST): $HOME/a.so, /tmp/cache-USER, alloc"
        );
        assert_eq!(privacy.scrub("lab7new, final"), "HOSTnew, final");
        assert_eq!(
            privacy.scrub(r"/home/b.c/x.c:3 C:\Users\d\y.dll /usr/lib"),
            r"$HOME/x.c:3 $HOME\y.dll /usr/lib"
        );
    }
}
