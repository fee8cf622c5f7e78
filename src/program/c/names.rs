//! A file's names as C identifiers.

use std::collections::HashSet;

/// C's words, and the macros in lower case that some system's headers define.
const RESERVED: &str = "alignas alignof asm auto bool break case cdecl char const constexpr continue \
    default do double else enum environ errno extern false far float for goto hyper i386 if inline \
    int interface linux long major minor mips near nullptr pascal pixel register restrict return \
    short signed sizeof small sparc static stderr stdin stdout struct sun switch true typedef typeof \
    union unix unsigned vector void volatile while";

/// Gives each name once.
#[derive(Default)]
pub struct Identifiers(HashSet<String>);

impl Identifiers {
    pub fn claim(&mut self, name: &str) -> String {
        let mut plain = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        // The headers' longer macros and keywords, such as `si_pid` and `thread_local`.
        let is_systems =
            ["d_", "sa_", "si_", "st_", "sched_", "sigev_", "static_", "thread_local", "typeof_"];
        if RESERVED.split_whitespace().any(|word| word == plain)
            || is_systems.iter().any(|start| plain.starts_with(start))
        {
            plain.push('_');
        }
        let numbered = (2..).map(|number| format!("{plain}{number}"));
        let free = [plain.clone()].into_iter().chain(numbered).find(|name| !self.0.contains(name));
        let free = free.expect("the numbers never end");
        self.0.insert(free.clone());
        free
    }
}
