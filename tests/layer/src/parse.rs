//! The text of `CLSTRESS_LAYER`.

use crate::action::Action;
use crate::device::{self, Disguise};
use crate::growth::Leak;
use crate::limits::Limit;
use crate::quirk::Quirk;
use crate::rule::{Conditions, MAX_RULES, Rule};
use crate::table;
use std::num::NonZeroU64;
use std::str::FromStr;
use std::time::Duration;

type Parsed<T> = Result<T, String>;

pub fn rules(text: &str) -> Parsed<Vec<Rule>> {
    let texts = text.split(';').map(str::trim).filter(|text| !text.is_empty());
    let rules = texts
        .enumerate()
        .map(|(index, text)| rule(index, text).map_err(|problem| format!("{problem} in `{text}`")))
        .collect::<Parsed<Vec<_>>>()?;
    if rules.len() > MAX_RULES {
        return Err(format!("more than {MAX_RULES} rules"));
    }
    for name in ["count", "budget", "gl-sharing", "backlog", "cache"] {
        if rules.iter().filter(|rule| rule.name == name).count() > 1 {
            return Err(format!("more than one `{name}` rule"));
        }
    }
    Ok(rules)
}

fn rule(index: usize, text: &str) -> Parsed<Rule> {
    let mut words = text.split_whitespace();
    let name = words.next().unwrap_or_default();
    let mut keys = Keys(words.collect());
    let action = action(name, &mut keys)?;
    let mut when = match action {
        // These hold only if they see every call.
        Action::Count | Action::GlSharing { .. } | Action::Limit(_) => Conditions::default(),
        _ => conditions(&mut keys)?,
    };
    when.icd = keys.optional("icd")?;
    if let Some(word) = keys.0.first() {
        return Err(format!("unknown or repeated key `{word}`"));
    }
    if let Some(call) = when.call.filter(|call| !action.applies_to(call)) {
        return Err(format!("`{name}` does not apply to {call}"));
    }
    Ok(Rule::new(index, name, action, when))
}

fn action(name: &str, keys: &mut Keys) -> Parsed<Action> {
    Ok(match name {
        "segv" => Action::Segv,
        "segv-in-own-thread" => Action::SegvInOwnThread,
        "abort" => Action::Abort,
        "exit" => Action::Exit,
        "error" => Action::Error { code: keys.required("code")? },
        "hang" => Action::Hang,
        "hang-at-exit" => Action::HangAtExit,
        "crash-at-exit" => Action::CrashAtExit,
        "stop" => Action::Stop,
        "spin" => Action::Spin(Duration::from_millis(keys.required("ms")?)),
        "sleep" => Action::Sleep(Duration::from_millis(keys.required("ms")?)),
        "lock" => Action::Lock {
            scope: keys.required("scope")?,
            stall: Duration::from_millis(keys.required("ms")?),
        },
        "slow" => Action::Slow { percent: keys.required("percent")? },
        "flood" => Action::Flood { bytes: keys.required("bytes")? },
        "leak" => Action::Leak(leak(keys)?),
        "backlog" => backlog(keys)?,
        "cache" => Action::Cache { bytes: keys.required("bytes")?, limit: keys.required("limit")? },
        "fail-build" => Action::FailBuild,
        "shift-origin" => Action::ShiftOrigin,
        "overrun" => {
            Action::Overrun { bytes: keys.required("bytes")?, before: keys.flag("before") }
        }
        "drop-low-bits" => Action::DropLowBits,
        "flip" => Action::Flip { offset: keys.or_zero("offset")? },
        "flip-input" => Action::FlipInput { offset: keys.or_zero("offset")? },
        "drop" => Action::Drop,
        "no-images" => Action::Device(Disguise::NoImages),
        "no-devices" => Action::Device(Disguise::NoDevices),
        "vanish-after-reload" => Action::Device(Disguise::VanishAfterReload),
        "platform-name" => text(device::PLATFORM_NAME, keys)?,
        "platform-vendor" => text(device::PLATFORM_VENDOR, keys)?,
        "device-name" => text(device::DEVICE_NAME, keys)?,
        "device-vendor" => text(device::DEVICE_VENDOR, keys)?,
        "driver-version" => text(device::DRIVER_VERSION, keys)?,
        "board-name" => text(device::BOARD_NAME_AMD, keys)?,
        "no-compiler" => Action::Limit(Limit::NoCompiler),
        "unavailable" => {
            Action::Limit(Limit::Unavailable { name: keys.optional("name")?.unwrap_or_default() })
        }
        "opencl" => Action::Limit(version(keys)?),
        "work-items" => Action::Limit(Limit::WorkItems(keys.required("max")?)),
        "work-group" => Action::Limit(Limit::WorkGroup(keys.required("max")?)),
        "local-memory" => Action::Limit(Limit::LocalMemory(keys.required("bytes")?)),
        "device-type" if keys.flag("gpu") => {
            Action::Device(Disguise::Gpu { name: keys.optional("name")?.unwrap_or_default() })
        }
        "device-type" => return Err("missing `gpu`".into()),
        "budget" => {
            Action::Budget { bytes: keys.required("bytes")?, overhead: keys.or_zero("overhead")? }
        }
        "gl-sharing" => Action::GlSharing { lock_up: keys.optional("lock-up")? },
        "count" => Action::Count,
        _ => Action::Quirk(Quirk::named(name).ok_or(format!("unknown action `{name}`"))?),
    })
}

fn text(query: usize, keys: &mut Keys) -> Parsed<Action> {
    let bytes = match keys.optional::<String>("hex")? {
        Some(digits) => hex(&digits)?,
        None => keys.required::<String>("text")?.into_bytes(),
    };
    Ok(Action::Device(Disguise::Text { query, bytes }))
}

fn version(keys: &mut Keys) -> Parsed<Limit> {
    let version: String = keys.required("version")?;
    let minor = ["1.0", "1.1", "1.2"].iter().position(|known| *known == version);
    let minor = minor.ok_or(format!("bad value `version={version}`"))? as u8;
    Ok(Limit::Version { minor, device_only: keys.flag("device-only") })
}

fn leak(keys: &mut Keys) -> Parsed<Leak> {
    let leak = Leak {
        bytes: keys.or_zero("bytes")?,
        shared: keys.or_zero("shared")?,
        file: keys.or_zero("file")?,
        mappings: keys.or_zero("mappings")?,
        fds: keys.or_zero("fds")?,
        threads: keys.or_zero("threads")?,
    };
    if leak == Leak::default() {
        return Err(
            "missing `bytes=`, `shared=`, `file=`, `mappings=`, `fds=` or `threads=`".into()
        );
    }
    Ok(leak)
}

fn backlog(keys: &mut Keys) -> Parsed<Action> {
    let (bytes, threads) = (keys.or_zero("bytes")?, keys.or_zero("threads")?);
    if (bytes, threads) == (0, 0) {
        return Err("missing `bytes=` or `threads=`".into());
    }
    let rest = Duration::from_millis(keys.optional("rest-ms")?.unwrap_or(100));
    Ok(Action::Backlog { bytes, threads, rest })
}

fn conditions(keys: &mut Keys) -> Parsed<Conditions> {
    let known = |name: String| table::find(&name).ok_or(format!("unknown call `{name}`"));
    Ok(Conditions {
        call: keys.optional("call")?.map(known).transpose()?.map(|signature| signature.name),
        nth: keys.ordinal("nth")?,
        from: keys.ordinal("from")?,
        until: keys.ordinal("until")?,
        every: keys.ordinal("every")?,
        after: keys.optional("after-ms")?.map(Duration::from_millis),
        // `leak` and `backlog` have taken this key already, as an amount.
        threads: keys.ordinal("threads")?,
        process: keys.ordinal("process")?,
        icd: None,
        in_tls_destructor: keys.flag("in=tls-destructor"),
    })
}

fn hex(digits: &str) -> Parsed<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(pair[0])? * 16 + digit(*pair.get(1)?)?) as u8);
    let bytes: Option<_> = digits.as_bytes().chunks(2).map(byte).collect();
    bytes.ok_or(format!("bad value `hex={digits}`"))
}

/// The words of a rule that nothing has taken yet.
struct Keys<'a>(Vec<&'a str>);

impl<'a> Keys<'a> {
    fn take(&mut self, wanted: impl Fn(&str) -> bool) -> Option<&'a str> {
        let index = self.0.iter().position(|word| wanted(word))?;
        Some(self.0.remove(index))
    }

    fn flag(&mut self, flag: &str) -> bool {
        self.take(|word| word == flag).is_some()
    }

    fn optional<T: FromStr>(&mut self, key: &str) -> Parsed<Option<T>> {
        let prefix = format!("{key}=");
        self.take(|word| word.starts_with(&prefix))
            .map(|word| word[prefix.len()..].parse().map_err(|_| format!("bad value `{word}`")))
            .transpose()
    }

    fn required<T: FromStr>(&mut self, key: &str) -> Parsed<T> {
        self.optional(key)?.ok_or(format!("missing `{key}=`"))
    }

    fn or_zero(&mut self, key: &str) -> Parsed<usize> {
        Ok(self.optional(key)?.unwrap_or(0))
    }

    /// A number that counts from 1.
    fn ordinal(&mut self, key: &str) -> Parsed<Option<u64>> {
        Ok(self.optional(key)?.map(NonZeroU64::get))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_rules_with_their_conditions() {
        let text = " error code=-9999 call=clFinish nth=3 from=2 threads=4 process=5 icd=a=b \
                    until=9 every=6 after-ms=7 in=tls-destructor ;; count;";
        let [error, count] = &rules(text).unwrap()[..] else { panic!("expected two rules") };
        assert_eq!(error.action, Action::Error { code: -9999 });
        let expected = Conditions {
            call: Some("clFinish"),
            nth: Some(3),
            from: Some(2),
            until: Some(9),
            every: Some(6),
            after: Some(Duration::from_millis(7)),
            threads: Some(4),
            process: Some(5),
            icd: Some("a=b".into()),
            in_tls_destructor: true,
        };
        assert_eq!(error.conditions, expected);
        assert_eq!((count.index, &count.action), (1, &Action::Count));
    }

    #[test]
    fn threads_is_the_amount_of_a_leak() {
        let leak = rule(0, "leak threads=2").unwrap();
        assert_eq!(leak.action, Action::Leak(Leak { threads: 2, ..Leak::default() }));
        assert_eq!(leak.conditions, Conditions::default());
    }

    #[test]
    fn a_device_name_is_any_bytes() {
        let name = rule(0, "device-name hex=00fF3b").unwrap();
        assert_eq!(
            name.action,
            Action::Device(Disguise::Text {
                query: device::DEVICE_NAME,
                bytes: vec![0, 255, b';']
            })
        );
    }

    #[test]
    fn a_rule_intercepts_only_the_calls_it_needs() {
        let intercepted = |text| {
            let rule = rule(0, text).unwrap();
            let names = table::SIGNATURES.iter().map(|signature| signature.name);
            names.filter(|name| rule.intercepts(name)).collect::<Vec<_>>()
        };
        assert_eq!(intercepted("hang call=clFlush"), ["clFlush"]);
        assert_eq!(intercepted("flip"), ["clEnqueueReadBuffer", "clEnqueueReadImage"]);
        assert!(intercepted("budget bytes=1 call=clEnqueueTask").contains(&"clCreateImage"));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, problem) in [
            ("melt", "unknown action `melt`"),
            ("segv when=now", "unknown or repeated key `when=now`"),
            ("segv nth=1 nth=2", "unknown or repeated key `nth=2`"),
            ("segv in=main", "unknown or repeated key `in=main`"),
            ("count nth=1", "unknown or repeated key `nth=1`"),
            ("segv call=clMelt", "unknown call `clMelt`"),
            ("segv nth=0", "bad value `nth=0`"),
            ("error", "missing `code=`"),
            ("device-type cpu", "missing `gpu`"),
            ("device-name hex=abc", "bad value `hex=abc`"),
            ("flip call=clFinish", "`flip` does not apply to clFinish"),
        ] {
            assert_eq!(rules(text).unwrap_err(), format!("{problem} in `{text}`"));
        }
        assert_eq!(rules("count; count").unwrap_err(), "more than one `count` rule");
    }
}
