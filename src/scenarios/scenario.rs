//! One scenario, or one variant of it, whether it is written in Rust or is a file.

use std::sync::Arc;
use std::time::Duration;

use super::{Native, Shape, Workload, fit_size, interpreter};
use crate::cl;
use crate::model::{
    Application, Assignment, Axis, Basis, Blame, Config, Contexts, Counts, Device, Edits,
    Footprint, Needs, Outcome, Replay, ScenarioFile, ScenarioInfo, Settings, Status, Target, Work,
};
use crate::program::grammar::Keyword;
use crate::program::recorded;
use crate::program::syntax::{self, Parameter};
use crate::program::{CheckedCode, Problem, Program, Setting, c};

/// The C program makes and checks its data unoptimised, which must not pass for a hang.
const SHORTEST_HANG: Duration = Duration::from_secs(5);
/// For a scenario that runs once in each process, unless a count of cycles is fixed.
const PROCESSES: u64 = 10;

#[derive(Clone)]
pub struct Scenario {
    /// `scenario` or `scenario:variant`.
    pub name: String,
    pub info: ScenarioInfo,
    pub counts: Counts,
    pub shape: Shape,
    pub stages: Vec<String>,
    /// The stages are single commands, which `--profile` can split.
    pub can_profile: bool,
    /// In a job, other groups may run in its process.
    pub can_share_process: bool,
    axes: Vec<Axis>,
    body: Body,
    /// Its file's code in one setting.
    compiled: Option<Arc<(Setting, CheckedCode)>>,
}

#[derive(Clone)]
enum Body {
    Native(&'static Native),
    File(Arc<Program>),
    /// A file that the lint refuses. Every trial of it is skipped.
    Illegal(Box<Problem>),
    Job(Arc<Members>),
    /// The one in its info.
    Application,
    /// Likewise.
    Replay,
}

/// What a job's groups can name.
pub(super) struct Members {
    pub scenarios: Vec<Scenario>,
    pub targets: Vec<Target>,
}

/// What one config takes.
#[derive(Clone, Copy, Default)]
pub struct Demands {
    pub needs: Needs,
    pub footprint: Footprint,
    /// Written plus read by one cycle, where that is what the scenario is about.
    pub bytes_per_cycle: Option<u64>,
    pub work_per_cycle: Option<Work>,
    /// Beside each stress thread.
    pub short_lived_threads: usize,
}

impl Scenario {
    pub(super) fn native(native: &'static Native) -> Self {
        let Native {
            name, about, meaning, basis, counts, shape, stages, axes, can_profile, ..
        } = *native;
        Self {
            name: name.into(),
            info: ScenarioInfo {
                basis,
                about: about.into(),
                meaning: meaning.into(),
                ..ScenarioInfo::default()
            },
            counts,
            shape,
            stages: stages.iter().map(ToString::to_string).collect(),
            can_profile,
            can_share_process: axes.contains(&Axis::Context),
            axes: axes.into(),
            body: Body::Native(native),
            compiled: None,
        }
    }

    /// The file must be legal in the nominal setting. Each config is checked again.
    pub fn of_file(name: &str, file: ScenarioFile) -> Result<Self, Box<Problem>> {
        let program = Program::parse(file)?;
        let code = program.compile_nominal()?;
        Ok(Self::of_program(name, program, &code))
    }

    /// The assignment's file, compiled once and only for its config. That is worth it in a batch,
    /// where compiling takes about as long as running.
    pub fn for_one_trial(Assignment { config, file, target, settings, .. }: &Assignment) -> Self {
        let (name, file) = (&config.scenario, file.clone().unwrap_or_default());
        let setting = Setting::of(config, target, settings);
        let compiled = Program::parse(file.clone()).and_then(|program| {
            let code = program.compile(setting)?;
            let scenario = Self::of_program(name, program, &code);
            Ok(Self { compiled: Some((setting, code).into()), ..scenario })
        });
        compiled.unwrap_or_else(|_| Self::of_file_or_illegal(name, &file))
    }

    /// Whether it has two threads make their calls at one instant.
    pub fn acts_together(&self) -> bool {
        let Body::File(program) = &self.body else { return false };
        syntax::flatten(&program.statements).iter().any(|line| line.has(Keyword::Together))
    }

    fn of_program(name: &str, program: Program, code: &CheckedCode) -> Self {
        let header = program.header.clone();
        let axes = [
            (Axis::Threads, !header.one_thread),
            (Axis::Mem, program.uses(Parameter::Mem)),
            (Axis::Queue, program.uses(Parameter::Queue)),
            (Axis::Order, program.uses(Parameter::Order)),
            (Axis::Context, program.allows_context_each()),
            (Axis::GlobalLock, code.lockable && !header.one_thread),
        ];
        let own = Vec::from_iter(header.axes.iter().map(|&(axis, _)| axis));
        let axes = axes.into_iter().filter_map(|(axis, has)| has.then_some(axis));
        let axes = axes.chain(own.iter().copied().map(Axis::File)).collect();
        Self {
            name: name.into(),
            info: ScenarioInfo {
                basis: program.basis(),
                about: header.about.unwrap_or("runs the loop of a scenario file".into()),
                meaning: header
                    .meaning
                    .unwrap_or("The file's pattern of calls is not safe on this driver.".into()),
                leak_meaning: header.leak_meaning,
                section: header.section.unwrap_or_default(),
                revision: program.revision(),
                file: Some(program.file.clone()),
                application: None,
                replay: None,
                axes: own,
            },
            counts: header.counts,
            shape: Shape::Loop { processes: header.processes },
            stages: code.stages.clone(),
            can_profile: code.splittable,
            can_share_process: !code.needs_whole_process && header.counts != Counts::OnlyCrashes,
            axes,
            body: Body::File(program.into()),
            compiled: None,
        }
    }

    /// A file that no user can correct: one in a saved run, which an earlier lint may have passed,
    /// or a generated one.
    pub fn of_file_or_illegal(name: &str, file: &ScenarioFile) -> Self {
        Self::of_file(name, file.clone()).unwrap_or_else(|problem| Self {
            name: name.into(),
            info: ScenarioInfo { file: Some(file.clone()), ..ScenarioInfo::default() },
            counts: Counts::Everything,
            shape: Shape::Loop { processes: 1 },
            stages: Vec::new(),
            can_profile: false,
            can_share_process: true,
            axes: Vec::new(),
            body: Body::Illegal(problem),
            compiled: None,
        })
    }

    /// Why the lint refuses its file, if it does.
    pub fn illegality(&self) -> Option<&Problem> {
        match &self.body {
            Body::Illegal(problem) => Some(problem),
            _ => None,
        }
    }

    /// A job whose groups run these scenarios on these targets.
    pub fn of_job(name: &str, scenarios: Vec<Self>, targets: &[Target]) -> Self {
        let scenarios = Vec::from_iter(scenarios.iter().map(Self::in_job));
        let all_count = scenarios.iter().all(|scenario| scenario.counts == Counts::Everything);
        Self {
            name: name.into(),
            info: ScenarioInfo {
                basis: scenarios.iter().map(|one| one.info.basis).max().unwrap_or_default(),
                about: "runs what its group does".into(),
                meaning: "This mix of work is not safe on this driver.".into(),
                ..ScenarioInfo::default()
            },
            counts: if all_count { Counts::Everything } else { Counts::AllButLeaks },
            shape: Shape::Loop { processes: 1 },
            stages: Vec::new(),
            can_profile: scenarios.iter().any(|scenario| scenario.can_profile),
            can_share_process: false,
            axes: Vec::new(),
            body: Body::Job(Members { scenarios, targets: targets.into() }.into()),
            compiled: None,
        }
    }

    /// In a job, `context` says how a file's group stands to the others, and its threads stay together.
    pub fn in_job(&self) -> Self {
        let mut member = self.clone();
        member.axes.retain(|&axis| axis != Axis::Context || self.program().is_none());
        member
    }

    /// Each of its threads is a copy of the application.
    pub fn of_application(name: &str, application: Application) -> Self {
        Self {
            name: name.into(),
            info: ScenarioInfo {
                about: "runs a copy of the application".into(),
                meaning: "The application is not safe on this driver.".into(),
                revision: application.revision(),
                application: Some(application),
                ..ScenarioInfo::default()
            },
            counts: Counts::AllButLeaks,
            shape: Shape::Loop { processes: 1 },
            stages: Vec::new(),
            can_profile: false,
            can_share_process: false,
            axes: vec![Axis::Threads],
            body: Body::Application,
            compiled: None,
        }
    }

    /// Each of its threads is a copy of the recorded calls, with threads of its own.
    pub fn of_replay(name: &str, replay: Replay) -> Self {
        let edits = if replay.edits.builds_once { "" } else { "+builds" };
        Self {
            info: ScenarioInfo {
                about: "makes an application's recorded calls".into(),
                meaning: "The application's calls are not safe on this driver.".into(),
                revision: format!("{}{edits}", replay.digest),
                replay: Some(replay),
                ..ScenarioInfo::default()
            },
            stages: vec![recorded::STAGE.into()],
            body: Body::Replay,
            ..Self::of_application(name, Application::default())
        }
    }

    /// The same replay with other edits.
    pub fn edited(self, edits: Option<&Edits>) -> Self {
        match self.info.replay.as_ref().zip(edits) {
            Some((replay, edits)) => {
                Self::of_replay(&self.name, Replay { edits: edits.clone(), ..replay.clone() })
            }
            None => self,
        }
    }

    /// The calls of a replay that can be made.
    pub fn replayed_calls(&self) -> Option<Arc<recorded::Checked>> {
        self.info.replay.as_ref()?.checked().ok()
    }

    /// The functions that it takes from the user's kernel files, or from a recording.
    pub fn users_kernels(&self) -> Vec<String> {
        let of_files =
            self.program().into_iter().flat_map(Program::users_kernels).map(String::from);
        of_files
            .chain(self.replayed_calls().into_iter().flat_map(|calls| calls.users_kernels()))
            .collect()
    }

    pub fn application(&self) -> Option<&Application> {
        self.info.application.as_ref()
    }

    pub(super) fn members(&self) -> Option<&Members> {
        match &self.body {
            Body::Job(members) => Some(members),
            _ => None,
        }
    }

    pub fn has(&self, axis: Axis) -> bool {
        // It acts on the process, whatever runs there.
        axis == Axis::Perturb || self.axes.contains(&axis)
    }

    /// `None` for one that is written in Rust.
    pub fn program(&self) -> Option<&Program> {
        match &self.body {
            Body::Native(_)
            | Body::Illegal(_)
            | Body::Job(_)
            | Body::Application
            | Body::Replay => None,
            Body::File(program) => Some(program),
        }
    }

    /// What a bug report on this failure expects. It cites the specification only against a driver
    /// that is to `blame`, and only for a promise that it makes.
    pub fn promise(&self, failure: &Outcome, blame: Blame) -> String {
        const UNPROMISED: &str =
            "Applications rely on this; the OpenCL specification does not promise it.";
        const SUCCESS: &str = "Every call returns and succeeds, every result is right, and the process exits normally.";
        match (failure.status, self.info.basis.of(failure)) {
            (Status::Exhausted, _) => {
                return "The load fits the limits that the device reports, or is refused cleanly."
                    .into();
            }
            _ if blame != Blame::Driver || self.application().is_some() => return SUCCESS.into(),
            (Status::Leak, _) => {
                return format!(
                    "The process does not grow while it repeats its calls. {UNPROMISED}"
                );
            }
            (_, Basis::Robustness) => {
                return format!("The process keeps working and exits normally. {UNPROMISED}");
            }
            (_, Basis::Spec) => {}
        }
        let mut sections = self.program().map(Program::sections).unwrap_or_default();
        if !self.info.section.is_empty() {
            sections = vec![&self.info.section];
        }
        let sections: Vec<_> = sections.iter().map(|title| format!("\"{title}\"")).collect();
        let see = if sections.is_empty() {
            String::new()
        } else {
            format!(": see {}", sections.join(", "))
        };
        format!(
            "{SUCCESS} The OpenCL specification allows all of these calls, from any thread{see}."
        )
    }

    /// Rounds a config's size, and fills in the axes that were left to the device.
    pub fn fit(&self, config: &Config, device: &Device) -> Config {
        match self.body {
            Body::Native(native) => (native.fit)(config, device),
            Body::File(_) | Body::Illegal(_) | Body::Job(_) | Body::Application | Body::Replay => {
                fit_size(config)
            }
        }
    }

    fn setting(&self, config: &Config, target: &Target, settings: &Settings) -> Setting {
        Setting {
            profile: settings.profile && self.can_profile,
            ..Setting::of(config, target, settings)
        }
    }

    /// `program` is its own.
    pub fn compile(
        &self,
        program: &Program,
        setting: Setting,
    ) -> Result<CheckedCode, Box<Problem>> {
        match self.compiled.as_deref() {
            Some((own, code)) if *own == setting => Ok(code.clone()),
            _ => program.compile(setting),
        }
    }

    fn replay(&self) -> &Replay {
        self.info.replay.as_ref().expect("a replay has its recording")
    }

    /// Of a fitted config in one process. A file can be illegal at one size, or on one device.
    pub fn demands(
        &self,
        config: &Config,
        target: &Target,
        settings: &Settings,
    ) -> Result<Demands, String> {
        let illegal =
            |problem: &Problem| format!("the file is not legal in this config: {problem}");
        let program = match &self.body {
            Body::File(program) => program,
            Body::Illegal(problem) => return Err(illegal(problem)),
            Body::Replay => return self.replay().demands(config, target).map_err(|why| why.0),
            Body::Job(_) | Body::Application => return Ok(Demands::default()),
            Body::Native(native) => {
                return Ok(Demands {
                    needs: (native.needs)(config),
                    footprint: (native.footprint)(config),
                    bytes_per_cycle: (native.bytes_per_cycle)(config),
                    work_per_cycle: None,
                    short_lived_threads: 0,
                });
            }
        };
        let setting = self.setting(config, target, settings);
        let code = self.compile(program, setting).map_err(|it| illegal(&it))?;
        let (shared, own) = (code.shared_footprint, code.thread_footprint);
        let all = |shared: u64, own: u64| {
            own.saturating_mul(config.threads.into()).saturating_add(shared)
        };
        let has_own_axes = !self.info.axes.is_empty();
        let bytes = Some(code.cycle_bytes).filter(|&bytes| bytes > 0 && code.roles.len() == 1);
        Ok(Demands {
            needs: code.needs,
            footprint: Footprint {
                device: all(shared.device, own.device),
                host: all(shared.host, own.host),
                largest_object: shared.largest_object.max(own.largest_object),
            },
            bytes_per_cycle: bytes.filter(|_| self.has(Axis::Mem) || has_own_axes),
            work_per_cycle: (code.work.map(Work::Items))
                .or(bytes.filter(|_| has_own_axes).map(Work::Bytes)),
            short_lived_threads: code.short_lived_threads,
        })
    }

    /// Runs on the worker's main thread, before any OpenCL call has been made.
    pub fn start(&self, assignment: &Assignment) -> cl::Result<Box<dyn Workload>> {
        let Assignment { config, target, settings, .. } = assignment;
        match &self.body {
            Body::Native(native) => (native.start)(assignment),
            Body::Illegal(problem) => Err(cl::abort(problem.to_string())),
            Body::Replay => self.replay().start(assignment),
            Body::Job(_) => unreachable!("a worker is given a job's groups"),
            Body::Application => unreachable!("an application is a task of its own"),
            Body::File(program) => {
                let code = self.compile(program, self.setting(config, target, settings));
                interpreter::start(
                    code.map_err(|problem| cl::abort(problem.to_string()))?,
                    assignment,
                )
            }
        }
    }

    /// How a C program runs the config, on the first device, with no header yet.
    pub fn c_run(&self, config: &Config, settings: &Settings) -> c::Run {
        let seconds = |limit: Duration| limit.max(SHORTEST_HANG).as_secs_f64().ceil() as u64;
        let cycles = settings.cycles.unwrap_or(settings.min_cycles).max(1);
        c::Run {
            threads: config.threads,
            process_each: config.context == Some(Contexts::Process),
            processes: match self.shape {
                Shape::Loop { processes: 1 } => None,
                Shape::Loop { processes } => Some(processes.into()),
                Shape::OncePerProcess => Some(settings.cycles.unwrap_or(cycles.max(PROCESSES))),
            },
            cycles,
            run_ms: settings.cycles.map_or(settings.duration, |_| Duration::ZERO).as_millis(),
            hang_s: seconds(settings.timeout),
            build_s: seconds(settings.build_timeout),
            seed: settings.seed as u32,
            global_lock: config.global_lock,
            perturb: config.perturb,
            only_crashes: self.counts == Counts::OnlyCrashes,
            ..c::Run::default()
        }
    }

    /// The same calls in C. `None` where they need another API, are not legal in this config, or
    /// are recorded ones, which are printed only without what is private.
    pub fn c_test(
        &self,
        config: &Config,
        target: &Target,
        settings: &Settings,
        run: &c::Run,
    ) -> Option<c::Test> {
        let config = &config.of_each_process().unwrap_or_else(|| config.clone());
        let setting = self.setting(config, target, settings);
        match &self.body {
            Body::Illegal(_) | Body::Job(_) | Body::Application | Body::Replay => None,
            Body::Native(native) => Some(native.in_c?(config, &setting)),
            Body::File(program) => Some(c::test(&*program.compile(setting).ok()?, run)),
        }
    }
}
