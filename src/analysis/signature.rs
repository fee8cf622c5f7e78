//! What tells one way of failing from another.

use crate::model::{Outcome, Status, Trial};

/// Figures are left out of the texts, since addresses and offsets differ every time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    status: Status,
    signal: Option<String>,
    code: Option<i32>,
    call: Option<String>,
    /// Which check failed. Only `wrong` has no other mark.
    check: Option<String>,
    message: Option<String>,
}

impl Signature {
    pub fn of(outcome: &Outcome) -> Self {
        Self {
            status: outcome.status,
            signal: outcome.signal.clone(),
            code: outcome.error_code,
            call: outcome.failed_call.clone(),
            check: (outcome.status == Status::Wrong).then(|| without_figures(&outcome.reason)),
            message: outcome.last_message.as_deref().map(without_figures),
        }
    }
}

/// Whether `other` can be the fault that `asked` is. With several threads, one race dies or hangs in
/// whichever call comes next.
pub fn is_same_fault(asked: &Outcome, other: &Outcome, concurrent: bool) -> bool {
    let call_may_vary = concurrent && matches!(asked.status, Status::Crash | Status::Hang);
    // A thread of the driver's is in no call of ours.
    let unplaced =
        asked.status == Status::Crash && [asked, other].iter().any(|one| one.failed_call.is_none());
    (asked.status, &asked.signal, asked.error_code)
        == (other.status, &other.signal, other.error_code)
        && assertion(asked) == assertion(other)
        && (call_may_vary
            || unplaced
            || asked.status == Status::Exhausted
            || asked.failed_call == other.failed_call)
}

/// The driver's assertion that ended the process, without its figures.
pub fn assertion(outcome: &Outcome) -> Option<String> {
    let message = outcome.last_message.as_deref().map(without_figures);
    message.filter(|text| outcome.status == Status::Crash && text.to_lowercase().contains("assert"))
}

fn without_figures(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| word.starts_with(char::is_alphabetic));
    words.collect::<Vec<_>>().join(" ")
}

/// The failed trials, grouped by signature, the commonest first. No group is empty.
pub fn by_signature<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> Vec<Vec<&'a Trial>> {
    let mut groups: Vec<(Signature, Vec<&Trial>)> = Vec::new();
    for trial in trials.into_iter().filter(|trial| trial.outcome.status.is_failure()) {
        let signature = Signature::of(&trial.outcome);
        match groups.iter_mut().find(|(known, _)| *known == signature) {
            Some((_, group)) => group.push(trial),
            None => groups.push((signature, vec![trial])),
        }
    }
    groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.len()));
    groups.into_iter().map(|(_, group)| group).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_figures_may_differ_within_a_signature() {
        let printed = |message: &str| {
            let last_message = Some(message.to_string());
            Signature::of(&Outcome { last_message, ..Outcome::new(Status::Crash, "") })
        };
        assert_eq!(printed("bad block 0x7f3a at 12"), printed("bad block 0x55e1 at 4096"));
        assert_ne!(printed("double free"), printed("corrupted size"));
    }
}
