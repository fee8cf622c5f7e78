//! Which template in `repro/` serves which scenario.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Family {
    Cycle,
    ColdStart,
    QueueChurn,
    ContextChurn,
    MemChurn,
    Build,
    FlushFinish,
    Events,
    #[strum(serialize = "events:fail-two-gates", serialize = "events:behind-failed")]
    FailedEvents,
    LaunchShapes,
    SubBuffers,
    ManyObjects,
    Reload,
}

impl Family {
    /// With the variant's name. `None` for the scenarios that need another API than OpenCL.
    pub fn of(scenario: &str) -> Option<(Self, &str)> {
        let (family, variant) = scenario.split_once(':').unwrap_or((scenario, ""));
        Some((scenario.parse().or(family.parse()).ok()?, variant))
    }

    /// What the reproducer is linked with.
    pub fn libraries(self) -> &'static [&'static str] {
        const ALL: &[&str] = &["-lOpenCL", "-lpthread", "-ldl"];
        // `reload` must be able to unload OpenCL, and MinGW has no libdl.
        &ALL[usize::from(self == Self::Reload)..ALL.len() - usize::from(cfg!(windows))]
    }

    /// The main thread makes calls before the others start.
    pub fn sets_up(self) -> bool {
        !matches!(self, Self::ColdStart | Self::Reload)
    }

    /// The main thread has something to release.
    pub fn tears_down(self) -> bool {
        self.sets_up() && !matches!(self, Self::ContextChurn | Self::FailedEvents)
    }

    /// The source of the family's one fixed kernel.
    pub fn kernel(self) -> Option<&'static str> {
        match self {
            Self::Build => Some(include_str!("../../../kernels/answer.cl")),
            Self::LaunchShapes => Some(include_str!("../../../kernels/shape.cl")),
            Self::SubBuffers => Some(include_str!("../../../kernels/transpose.cl")),
            Self::ManyObjects => Some(include_str!("../../../kernels/increment.cl")),
            _ => None,
        }
    }
}
