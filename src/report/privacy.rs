//! Keeps who and where out of what is meant to be posted.

use std::path::Path;

use crate::model::RunInfo;

/// The folders that hold everybody's home.
const HOME_PARENTS: [&str; 4] = ["/home/", "/Users/", ":\\Users\\", ":/Users/"];
const HOME: &str = "$HOME";

#[derive(Clone, Debug, Default)]
pub struct Privacy {
    pub homes: Vec<String>,
    pub users: Vec<String>,
    pub hosts: Vec<String>,
}

impl Privacy {
    /// Of the current user, and of the hosts of `runs`.
    pub fn of<'a>(runs: impl IntoIterator<Item = &'a RunInfo>) -> Self {
        let home = std::env::home_dir();
        let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
        let users = ["USER", "LOGNAME", "USERNAME", "SUDO_USER"].into_iter();
        let users = users.filter_map(|name| std::env::var(name).ok());
        Self {
            users: users.chain(home.as_deref().and_then(Path::file_name).map(text)).collect(),
            homes: home.iter().map(|home| text(home.as_os_str())).collect(),
            hosts: runs.into_iter().map(|info| info.machine.host.clone()).collect(),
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
            let short = host.split('.').next().unwrap_or_default();
            text = replace_word(&replace_word(&text, host, "HOST"), short, "HOST");
        }
        self.users.iter().fold(text, |text, user| replace_word(&text, user, "USER"))
    }

    /// The start of `name`, up to anything private: a program can still search for that.
    pub fn public_start<'a>(&self, name: &'a str) -> &'a str {
        let scrubbed = self.scrub(name);
        let changed = name.char_indices().zip(scrubbed.chars()).find(|((_, was), is)| was != is);
        changed.map_or(name, |((at, _), _)| &name[..at])
    }
}

/// Replaces `word` wherever it is not part of a longer word.
fn replace_word(text: &str, word: &str, by: &str) -> String {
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
        };
        assert_eq!(
            privacy.scrub("al@lab7 (lab7.example.org): /srv/people/al/a.so, /tmp/cache-al, alloc"),
            "USER@HOST (HOST): $HOME/a.so, /tmp/cache-USER, alloc"
        );
        assert_eq!(
            privacy.scrub(r"/home/b.c/x.c:3 C:\Users\d\y.dll /usr/lib"),
            r"$HOME/x.c:3 $HOME\y.dll /usr/lib"
        );
    }
}
