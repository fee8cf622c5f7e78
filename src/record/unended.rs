//! What became of a trial that has a start and no end: was clstress killed, or did the machine
//! go down?
//!
//! Only the machine that ran it can tell, and only until its next restart. The first answer is
//! therefore kept, beside the record, which a command that only reads must not change.

use std::path::Path;

use anyhow::Result;

use super::journal::{Boot, Contents, Start};
use crate::files::{self, Dir};
use crate::model::{Status, Trial};

const NAME: &str = ".unended.json";

/// The journal's last trial, if it has no end. Seen from `now`, the answer is kept in its folder.
pub fn judge(dir: &Path, contents: &Contents, now: Option<(&Dir, &Boot)>) -> Result<Option<Trial>> {
    let Some(start) = &contents.open else { return Ok(None) };
    if contents.damage.as_ref().is_some_and(|damage| damage.is_complete) {
        let reason = "its line in the record is damaged";
        return Ok(Some(Trial::unmeasured(start.ticket.clone(), Status::Interrupted, reason)));
    }
    let kept =
        files::read(dir, NAME).ok().and_then(|bytes| serde_json::from_slice::<Trial>(&bytes).ok());
    if let Some(kept) = kept.filter(|kept| kept.ticket == start.ticket) {
        return Ok(Some(kept));
    }
    // Another machine's boot id says nothing about this trial.
    let here = now.filter(|(_, now)| now.host == start.boot.host);
    let trial = seen_from(here.map(|(_, now)| now), start);
    if let Some((dir, _)) = here {
        dir.write_record(NAME, serde_json::to_vec(&trial)?)?;
    }
    Ok(Some(trial))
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

    fn boot(host: &str, boot_id: &str) -> Boot {
        Boot { host: host.into(), boot_id: Some(boot_id.into()) }
    }

    /// The status after a look from each of these in turn.
    fn status_after(looks: &[Boot]) -> Status {
        let dir = tempfile::tempdir().unwrap();
        let dir = &Dir::open(dir.path()).unwrap();
        let open = Some(Start { ticket: Default::default(), boot: boot("here", "1") });
        let contents = Contents { open, ..Contents::default() };
        let look =
            |now| judge(dir.path(), &contents, Some((dir, now))).unwrap().unwrap().outcome.status;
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
