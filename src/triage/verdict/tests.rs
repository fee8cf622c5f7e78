use super::*;
use crate::model::Blame::{self, Application, Driver, Unknown};

fn names(all: &[&str]) -> Names {
    all.iter().map(ToString::to_string).collect()
}

/// A race in the driver, with every check done and clean.
fn race(edit: impl FnOnce(&mut Facts)) -> Verdict {
    let mut facts = Facts {
        site: Site::Driver,
        is_reproduced: true,
        were_rules_checked: true,
        launched: names(&["blur"]),
        were_guards_checked: true,
        check: Check::Clean(names(&["blur"])),
        lock: Some(Effect::Avoids),
        finish: Some(Effect::StillFails),
        padding: Some(Effect::StillFails),
        passes_on: names(&["other"]),
        ..Facts::default()
    };
    edit(&mut facts);
    of_application(&facts)
}

fn blame(edit: impl FnOnce(&mut Facts)) -> Blame {
    race(edit).evidence.blame()
}

fn reported(kernel: &str) -> Check {
    Check::Reported {
        kernel: kernel.into(),
        report: format!("Invalid read, in the kernel {kernel}"),
    }
}

#[test]
fn each_missing_check_leaves_it_unknown_although_a_lock_cures_it() {
    assert_eq!(blame(|_| {}), Driver);
    assert_eq!(blame(|it| (it.site, it.always_fails) = (Site::DuringCalls, true)), Driver);
    let gaps: [fn(&mut Facts); 15] = [
        |it| it.were_rules_checked = false,
        |it| it.were_guards_checked = false,
        |it| it.is_reproduced = false,
        |it| it.has_unnamed_kernel = true,
        |it| it.check = Check::NotInstalled,
        |it| it.check = Check::NotRun,
        |it| it.check = Check::Incomplete("too slow".into()),
        |it| it.check = Check::Clean(names(&["other_blur"])),
        |it| it.check = reported("other_blur"),
        |it| it.padding = Some(Effect::Avoids),
        |it| it.site = Site::Nowhere,
        |it| it.site = Site::DuringCalls,
        |it| it.site = Site::OutsideDriver,
        |it| it.site = Site::HangInCallback,
        |it| std::mem::swap(&mut it.passes_on, &mut it.fails_on),
    ];
    for (index, gap) in gaps.into_iter().enumerate() {
        let verdict = race(gap);
        assert_eq!(verdict.evidence.blame(), Unknown, "{index}");
        assert_eq!(verdict.next_steps.len(), 1, "{index}");
    }
}

#[test]
fn a_kernel_that_leaves_its_memory_is_named() {
    let signs: [fn(&mut Facts); 3] = [
        |it| it.check = reported("blur"),
        |it| it.changed_guard = Some("a write, in the kernel blur".into()),
        |it| {
            (it.check, it.padding) = (Check::NotInstalled, Some(Effect::Avoids));
            it.crashed_kernels = names(&["blur"]);
        },
    ];
    for verdict in signs.map(race) {
        assert_eq!(verdict.evidence.blame(), Application);
        assert!(verdict.details[0].contains("the kernel blur"), "{verdict:?}");
    }
}

#[test]
fn padding_convicts_no_kernel_that_oclgrind_cleared() {
    let blame =
        blame(|it| (it.padding, it.crashed_kernels) = (Some(Effect::Avoids), names(&["blur"])));
    assert_eq!(blame, Unknown);
}

#[test]
fn a_broken_rule_or_a_crash_in_the_program_is_the_applications() {
    assert_eq!(blame(|it| it.broken_rule = Some("released twice".into())), Application);
    assert_eq!(blame(|it| it.site = Site::Program), Application);
    assert_eq!(blame(|it| (it.site, it.gave_wild_mapping) = (Site::Program, true)), Driver);
    let everywhere = |it: &mut Facts| {
        it.site = Site::OutsideDriver;
        std::mem::swap(&mut it.passes_on, &mut it.fails_on);
    };
    assert_eq!(blame(everywhere), Application);
}

#[test]
fn without_oclgrind_the_kernels_must_be_unable_to_cause_it() {
    let unlaunched =
        blame(|it| (it.check, it.fails_before_any_launch) = (Check::NotInstalled, true));
    assert_eq!(unlaunched, Driver);
    let guarded = |site, is_on_gpu| {
        blame(|it| {
            (it.check, it.is_all_guarded) = (Check::NotInstalled, true);
            (it.site, it.is_on_gpu) = (site, is_on_gpu);
        })
    };
    let sites = [Site::Driver, Site::DamagedHeap, Site::GeneratedCode, Site::HangInCall];
    assert_eq!(sites.map(|site| guarded(site, false)), [Driver, Unknown, Unknown, Unknown]);
    assert_eq!(sites.map(|site| guarded(site, true)), [Driver, Driver, Unknown, Unknown]);
}

#[test]
fn a_crash_in_the_c_library_may_be_the_programs_pointer() {
    let unlocked = |site, finish| {
        blame(|it| (it.site, it.lock, it.finish) = (site, Some(Effect::StillFails), Some(finish)))
    };
    assert_eq!(unlocked(Site::BelowDriver, Effect::StillFails), Driver);
    assert_eq!(unlocked(Site::BelowDriver, Effect::Avoids), Unknown);
    assert_eq!(unlocked(Site::BelowDriver, Effect::Inconclusive), Unknown);
    assert_eq!(unlocked(Site::DamagedHeap, Effect::StillFails), Unknown);
    assert_eq!(blame(|it| (it.site, it.passes_on) = (Site::BelowDriver, names(&[]))), Unknown);
}
