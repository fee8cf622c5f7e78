//! What became of a trial or an attempt that has a start and no end: was clstress killed, or did
//! the machine go down?
//!
//! Only the machine that ran it can tell, and only until its next restart. The first answer is
//! therefore kept, beside the record, which a command that only reads must not change.

use std::path::Path;

use anyhow::Result;

use super::lines::{Boot, Contents, Start};
use crate::files::{self, Dir};
use crate::model::{Status, Trial};

const NAME: &str = ".unended.json";

/// What has a start and no end, each as lost or interrupted.
pub struct Unended {
    pub trial: Option<Trial>,
    pub attempts: Vec<Trial>,
}

/// Seen from `now`, the answers are kept in its folder.
pub fn judge(dir: &Path, contents: &Contents, now: Option<(&Dir, &Boot)>) -> Result<Unended> {
    let bytes = files::read(dir, NAME).unwrap_or_default();
    let answers = serde_json::Deserializer::from_slice(&bytes).into_iter::<Trial>();
    let kept: Vec<_> = answers.map_while(Result::ok).collect();
    let (mut to_keep, mut has_new) = (Vec::new(), false);
    let mut judge_one = |start: &Start| {
        let known = kept.iter().find(|kept| kept.ticket == start.ticket);
        // Another machine's boot id says nothing about this trial.
        let here = now.map(|(_, now)| now).filter(|now| now.host == start.boot.host);
        let trial = known.cloned().unwrap_or_else(|| seen_from(here, start));
        has_new |= known.is_none() && here.is_some();
        to_keep.extend(known.or(here.and(Some(&trial))).map(serde_json::to_string));
        trial
    };
    let is_end_damaged = contents.damage.as_ref().is_some_and(|damage| damage.is_complete);
    let trial = contents.open.as_ref().map(|start| match is_end_damaged {
        true => {
            let reason = "its line in the record is damaged";
            Trial::unmeasured(start.ticket.clone(), Status::Interrupted, reason)
        }
        false => judge_one(start),
    });
    let attempts = contents.attempts.values().map(judge_one).collect();
    if let Some((dir, _)) = now.filter(|_| has_new) {
        dir.write_record(NAME, to_keep.into_iter().collect::<Result<Vec<_>, _>>()?.join("\n"))?;
    }
    Ok(Unended { trial, attempts })
}

/// For when the record has the answer.
pub fn forget(dir: &Dir) {
    dir.remove_record(NAME);
}

fn seen_from(here: Option<&Boot>, Start { ticket, boot }: &Start) -> Trial {
    let (status, reason) =
        match here.and_then(|now| now.boot_id.as_ref()).zip(boot.boot_id.as_ref()) {
            Some((now, then)) if now != then => {
                (Status::Lost, "the machine went down during this trial")
            }
            _ => (Status::Interrupted, "clstress was killed"),
        };
    Trial::unmeasured(ticket.clone(), status, reason)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Ticket;

    fn boot(host: &str, boot_id: &str) -> Boot {
        Boot { host: host.into(), boot_id: Some(boot_id.into()) }
    }

    /// The status after a look from each of these in turn.
    fn status_after(looks: &[Boot]) -> Status {
        let dir = tempfile::tempdir().unwrap();
        let dir = &Dir::open(dir.path()).unwrap();
        let start =
            |id| Start { ticket: Ticket { id, ..Ticket::default() }, boot: boot("here", "1") };
        let attempts = [("a".into(), start(2)), ("b".into(), start(3))].into();
        let contents = Contents { open: Some(start(1)), attempts, ..Contents::default() };
        let look = |now| {
            let Unended { trial, attempts } =
                judge(dir.path(), &contents, Some((dir, now))).unwrap();
            let status = trial.unwrap().outcome.status;
            assert_eq!(Vec::from_iter(attempts.iter().map(|it| it.outcome.status)), [status; 2]);
            status
        };
        looks.iter().map(look).collect::<Vec<_>>().pop().unwrap()
    }

    #[test]
    fn only_a_restart_of_the_same_machine_loses_a_trial() {
        assert_eq!(status_after(&[boot("here", "2")]), Status::Lost);
        assert_eq!(status_after(&[boot("here", "1")]), Status::Interrupted);
        assert_eq!(status_after(&[boot("elsewhere", "2")]), Status::Interrupted);
    }

    #[test]
    fn the_first_look_from_the_same_machine_decides() {
        assert_eq!(status_after(&[boot("here", "1"), boot("here", "2")]), Status::Interrupted);
        assert_eq!(status_after(&[boot("here", "2"), boot("elsewhere", "3")]), Status::Lost);
        assert_eq!(status_after(&[boot("elsewhere", "3"), boot("here", "2")]), Status::Lost);
    }
}
