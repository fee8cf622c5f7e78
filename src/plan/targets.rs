//! Which of the machine's targets `--device` means.

use crate::model::{BadInput, DeviceKind, Target};

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    All,
    Index(usize),
    Kind(DeviceKind),
    /// A label, or part of the name of a device or platform. In lower case.
    Name(String),
}

impl Choice {
    pub fn new(text: &str) -> Self {
        match text.trim().to_lowercase() {
            text if text == "all" => Self::All,
            text => match (text.parse(), text.parse()) {
                (Ok(index), _) => Self::Index(index),
                (_, Ok(kind)) => Self::Kind(kind),
                _ => Self::Name(text),
            },
        }
    }

    fn among<'a>(&self, targets: &'a [Target]) -> Vec<&'a Target> {
        let those = |test: &dyn Fn(&Target) -> bool| targets.iter().filter(|t| test(t)).collect();
        let named = |part: &str| {
            let has = |name: &String| name.to_lowercase().contains(part);
            those(&|t| [&t.label, &t.device.title(), &t.platform.name].into_iter().any(has))
        };
        match self {
            Self::All => those(&|_| true),
            Self::Kind(kind) => those(&|target| target.device.kind == *kind),
            // No machine has so many devices: it is a model's number, such as 4090.
            Self::Index(number @ 100..) => named(&number.to_string()),
            Self::Index(index) => those(&|target| target.index == *index),
            Self::Name(name) => match targets.iter().find(|t| t.label.to_lowercase() == *name) {
                Some(labelled) => vec![labelled],
                None => named(name),
            },
        }
    }
}

/// Every target that a choice matches, in the order of the choices.
///
/// With no choice it is the first GPU, else the first device: of each driver if `per_driver`. One
/// that is not available comes last.
pub fn choose(
    targets: &[Target],
    choices: &[Choice],
    per_driver: bool,
) -> Result<Vec<Target>, BadInput> {
    let mut chosen: Vec<&Target> = Vec::new();
    for choice in choices {
        let matches = choice.among(targets);
        if matches.is_empty() {
            let known = targets.iter().map(|t| format!("\n  {}: {}", t.index, t.description()));
            let what = match choice {
                Choice::Index(index) => index.to_string(),
                Choice::Kind(kind) => kind.to_string(),
                Choice::Name(name) => name.clone(),
                Choice::All => "all".into(),
            };
            let known: String = known.collect();
            return Err(BadInput(format!(
                "no device matches --device {what}. For example, --device 0 takes the first of:{known}"
            )));
        }
        for target in matches {
            if !chosen.contains(&target) {
                chosen.push(target);
            }
        }
    }
    if choices.is_empty() {
        for group in targets.chunk_by(|a, b| !per_driver || a.isolated == b.isolated) {
            let rank = |t: &&Target| (!t.device.available, t.device.kind != DeviceKind::Gpu);
            chosen.extend(group.iter().min_by_key(rank));
        }
    }
    Ok(chosen.into_iter().cloned().collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Device;

    fn chosen(choices: &[&str]) -> Option<Vec<usize>> {
        let devices = [("cpu", "Xeon"), ("gpu", "RTX 4090"), ("gpu", "RTX 3060")];
        let target = |(index, (kind, name)): (usize, (&str, &str))| {
            let device =
                Device { kind: kind.parse().unwrap(), name: name.into(), ..Device::default() };
            Target { index, device, ..Target::default() }
        };
        let targets: Vec<_> = devices.into_iter().enumerate().map(target).collect();
        let choices: Vec<_> = choices.iter().copied().map(Choice::new).collect();
        Some(choose(&targets, &choices, false).ok()?.iter().map(|target| target.index).collect())
    }

    #[test]
    fn devices_are_chosen_by_index_kind_or_name() {
        assert_eq!(chosen(&[]), Some(vec![1]), "the first GPU, though a CPU is listed first");
        assert_eq!(chosen(&["2", "all"]), Some(vec![2, 0, 1]));
        assert_eq!(chosen(&["GPU"]), Some(vec![1, 2]));
        assert_eq!(chosen(&["3060", "xeon"]), Some(vec![2, 0]));
        assert_eq!(chosen(&["3"]), None, "a missing index is no part of a name");
    }

    #[test]
    fn an_unavailable_gpu_is_not_the_usual_choice() {
        let target = |kind, available| Target {
            device: Device { kind, available, ..Device::default() },
            ..Target::default()
        };
        let targets = [target(DeviceKind::Gpu, false), target(DeviceKind::Cpu, true)];
        assert_eq!(choose(&targets, &[], false).unwrap(), targets[1..]);
    }
}
