//! Random legal programs. A seed, a number and the features allowed decide each.
//!
//! The writer keeps what is sure to happen before what, as the lint does. Before each command it
//! orders it after those that it conflicts with, in a way that it picks by chance.

mod command_buffers;
mod commands;
mod cycle;
mod memory;
mod objects;
mod order;
mod patterns;
mod programs;
mod random;
mod writer;

use std::collections::BTreeMap;

use strum::VariantArray;

use super::features;
use crate::model::Feature::{self, *};
use crate::model::{Features, Perturb, ScenarioFile};
use crate::program::Program;
use random::Random;
use writer::Writer;

/// What a device's programs may be made of.
pub struct Generator {
    pub seed: u64,
    pub threads: Vec<u32>,
    pub allowed: Features,
    pub required: Features,
}

/// A program, and how many threads run it.
#[derive(Clone, Debug)]
pub struct TestProgram {
    pub program: Program,
    pub threads: u32,
    /// Of the process that runs it.
    pub perturb: Perturb,
}

impl TestProgram {
    pub fn of(text: String, threads: u32) -> anyhow::Result<Self> {
        let file = ScenarioFile { text, ..ScenarioFile::default() };
        let program = Program::parse(file).map_err(|problem| anyhow::anyhow!("{problem}"))?;
        Ok(Self { program, threads, perturb: Perturb::Off })
    }

    pub fn with_perturb(self, perturb: Perturb) -> Self {
        Self { perturb, ..self }
    }

    pub fn features(&self) -> Features {
        features::of(&self.program.statements, self.threads)
    }
}

/// These have little to do on an in-order queue, so each has a further chance beside `out-of-order`.
const WITH_OUT_OF_ORDER: [Feature; 3] = [Markers, Barriers, UserEvents];
const SHARE_WITH_OUT_OF_ORDER: u32 = 40;

/// How often a program has a feature, in per cent. What is slow, or excludes much else, is rare.
fn share(feature: Feature) -> u32 {
    match feature {
        Exhaustion => 1,
        FailedEvents | ReleaseAtExit | LocalMemory | ReleaseKernels | ReleaseContexts => 2,
        Large | WorkGroups | OwnContexts | Roles => 4,
        Kernels | SubDevices | Together | Repeat | CallbackCommands | EarlyCallbacks => 7,
        Svm | Callbacks | ShortLivedThreads | ReleaseQueues | BufferToImage | ImageToBuffer => 12,
        Threads | Slices => 0,
        CallbackReleases | EnqueuedFrees => 3,
        NativeKernels | Usm | ContextDestructors | ContextQueries | QueueQueries => 6,
        CommandBuffers | MemoryQueries | EventQueries | PropertyLists => 10,
        OutOfOrder | SubBuffers | Copy | Offsets | Barriers | CopyHost | SeveralQueues => 35,
        WaitLists | Finish | Flush | Blocking => 50,
        _ => 22,
    }
}

/// How often a program that has a feature's parents has that feature too. These never bring their
/// parents in, since a build takes far longer than all else.
fn share_with_parents(feature: Feature) -> Option<u32> {
    Some(match feature {
        Il | Binaries | Linking | SeparateBuilds | Printf => 9,
        ImageArrays => 20,
        Clones | TypedArguments | ProgramQueries | ImageFormats | ImagesOverBuffers => 35,
        Samplers | BuildCallbacks => 50,
        RecordedTransfers => 80,
        _ => return None,
    })
}

/// As [`share`], for a program that aims at races: its threads create, use and release things that
/// share a parent, a program, a queue or a context. It has little else, so that its cycles are short.
fn share_in_race(feature: Feature) -> u32 {
    match feature {
        ShortLivedObjects | SharedMemory => 70,
        // The driver's own threads then race too.
        OutOfOrder => 50,
        Slices | SharedQueue | Retain | ReleaseMemory | Roles => 35,
        ReleaseQueues | Together => 12,
        ReleaseKernels => 7,
        MemoryQueries | QueueQueries | EventQueries => 15,
        OwnContexts | ReleaseContexts | ContextDestructors => 0,
        _ => share(feature) / 2,
    }
}

/// Takes out what cannot stand in one program with the rest.
fn reconcile(on: &mut Features, threads: u32) {
    let exclusions: [(bool, &[Feature]); 6] = [
        (threads == 1, &[Threads]),
        (threads > 1, &[Exhaustion]),
        (
            on.contains(&Exhaustion) && threads == 1,
            &[ShortLivedThreads, SeparateBuilds, UserEvents, Together],
        ),
        (
            on.contains(&FailedEvents),
            &[
                ShortLivedThreads,
                SeparateBuilds,
                Callbacks,
                Map,
                CommandBuffers,
                ContextDestructors,
            ],
        ),
        (on.contains(&ReleaseAtExit), &[UserEvents]),
        (on.contains(&CallbackReleases) && !on.contains(&FailedEvents), &[UserEvents]),
    ];
    for (_, excluded) in exclusions.iter().filter(|(applies, _)| *applies) {
        on.retain(|feature| !excluded.iter().any(|gone| feature.lineage().contains(gone)));
    }
}

impl Generator {
    fn draft(&self, number: u64) -> TestProgram {
        let mut random = Random::new(self.seed, number);
        // Most faults need no second thread, and are plainer without one.
        let threads = if random.chance(30) { self.threads[0] } else { *random.pick(&self.threads) };
        let aims_at_races = threads > 1 && random.chance(60);
        let share = if aims_at_races { share_in_race } else { share };
        let mut chosen = Vec::from_iter(Feature::VARIANTS.iter().filter(|&&feature| {
            share_with_parents(feature).is_none() && random.chance(share(feature))
        }));
        if chosen.contains(&&OutOfOrder) && !aims_at_races {
            chosen.extend(
                WITH_OUT_OF_ORDER.iter().filter(|_| random.chance(SHARE_WITH_OUT_OF_ORDER)),
            );
        }
        let chosen = chosen.into_iter().chain(&self.required).map(|feature| feature.lineage());
        let mut on: Features =
            chosen.filter(|all| all.is_subset(&self.allowed)).flatten().collect();
        // A feature comes before its parents.
        for &feature in Feature::VARIANTS.iter().rev().filter(|it| self.allowed.contains(it)) {
            let has_parents = feature.parents().iter().all(|parent| on.contains(parent));
            if share_with_parents(feature).is_some_and(|share| has_parents && random.chance(share))
            {
                on.insert(feature);
            }
        }
        reconcile(&mut on, threads);
        let program =
            Program::of(Writer::new(random, on, aims_at_races).program(), BTreeMap::new());
        TestProgram {
            program: program.expect("a generated program is short, and its header is valid"),
            threads,
            perturb: Perturb::Off,
        }
    }

    /// `None` if this number's program came out with other features than those asked for.
    pub fn generate(&self, number: u64) -> Option<TestProgram> {
        Some(self.draft(number)).filter(|test| {
            let features = test.features();
            features.is_subset(&self.allowed) && self.required.is_subset(&features)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::grammar::Verb;
    use crate::program::{Setting, parse, syntax};

    fn generator(seed: u64) -> Generator {
        let allowed = Feature::VARIANTS.iter().copied().collect();
        Generator { seed, threads: vec![1, 2, 4], allowed, required: Features::new() }
    }

    fn assert_legal(test: &TestProgram, number: u64) {
        if let Err(problem) = test.program.compile(Setting::NOMINAL) {
            let text = &test.program.file.text;
            panic!("{text}\n{}", problem.render(&format!("program {number}"), text));
        }
    }

    #[test]
    fn every_program_passes_the_lint_and_together_they_have_everything() {
        let count = std::env::var("PROPTEST_CASES").map_or(1500, |text| text.parse().unwrap());
        let mut unused: Vec<_> = Verb::operations().filter(|&verb| verb != Verb::Stage).collect();
        let mut missing = generator(1).allowed;
        for number in 0..count {
            let test = generator(1).draft(number);
            assert_legal(&test, number);
            assert_eq!(parse(&test.program.file.text).unwrap(), test.program.statements);
            let lines = syntax::flatten(&test.program.statements);
            unused.retain(|verb| lines.iter().all(|line| line.verb != *verb));
            missing = &missing - &test.features();
        }
        assert_eq!((unused, missing), (Vec::new(), Features::new()));
    }

    #[test]
    fn programs_pass_the_lint_where_rare_features_meet() {
        for required in [
            [FailedEvents, Svm, ShortLivedObjects],
            [FailedEvents, Svm, ReleaseContexts],
            [Map, Offsets, SharedMemory],
            [RecordedTransfers, Clones, Samplers],
            [ImagesOverBuffers, ImageFormats, Copy],
            [Map, Offsets, ShortLivedThreads],
        ] {
            let generator = Generator { required: required.into(), ..generator(7) };
            (0..60).for_each(|number| assert_legal(&generator.draft(number), number));
        }
    }

    #[test]
    fn a_seed_gives_the_same_programs_everywhere() {
        let revisions =
            |seed| [0, 1, 2].map(|number| generator(seed).draft(number).program.revision());
        insta::assert_snapshot!(revisions(1).join(" "), @"c917f10d 2c5c3d32 f7caff18");
        assert_ne!(revisions(1), revisions(2));
    }

    /// tests/cli/repro.rs runs these, and their C. Each adds at least two features to those before it.
    #[test]
    fn the_sample_for_comparing_calls() {
        let mut generator = Generator { threads: vec![1], ..generator(1) };
        // After these, the calls depend on when and what the driver refuses.
        generator.allowed.retain(|feature| ![FailedEvents, Exhaustion].contains(feature));
        // The drivers that the test runs on lack these.
        generator.allowed.retain(|feature| ![Usm, Il, RecordedTransfers].contains(feature));
        let (mut seen, mut sample) = (Features::new(), Vec::new());
        for number in 0..200 {
            let test = generator.draft(number);
            if test.features().difference(&seen).count() >= 2 {
                seen.extend(test.features());
                sample.push(format!("# program {number}\n{}", test.program.file.text));
            }
        }
        insta::with_settings!({ snapshot_path => "../../../../tests/cli/snapshots", prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!("generated_programs", sample.join("\n"));
        });
    }

    #[test]
    fn any_feature_can_be_asked_for_or_left_out() {
        for &feature in Feature::VARIANTS {
            let with = Generator { required: [feature].into(), ..generator(1) };
            assert!((0..200).any(|number| with.generate(number).is_some()), "with {feature}");
            let mut without = generator(1);
            without.allowed.remove(&feature);
            assert!((0..20).any(|number| without.generate(number).is_some()), "without {feature}");
        }
    }
}
