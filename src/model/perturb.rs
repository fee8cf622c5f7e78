//! What `--perturb` does to a process, so that a driver's hidden faults show.

use super::{Config, Perturb};

/// glibc fills freed memory with this byte, and new memory with its complement.
pub const POISON: (&str, &str) = ("MALLOC_PERTURB_", "165");
/// It would not poison the small blocks in a thread's cache.
pub const NO_THREAD_CACHE: (&str, &str) = ("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");

impl Perturb {
    pub fn poisons_heap(self) -> bool {
        matches!(self, Self::Heap | Self::All)
    }

    pub fn delays_threads(self) -> bool {
        matches!(self, Self::Schedule | Self::All)
    }

    /// To follow "with".
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Off => "no perturbation",
            Self::Heap => "poisoned heap memory",
            Self::Schedule => "delays at the driver's locks",
            Self::All => "poisoned heap memory and delays at the driver's locks",
        }
    }
}

impl Config {
    /// A job has it in each of its groups.
    pub fn with_perturb(&self, perturb: Perturb) -> Self {
        let mut config = self.clone();
        config.groups.iter_mut().for_each(|group| group.config.perturb = perturb);
        Self { perturb: if self.is_job() { Perturb::Off } else { perturb }, ..config }
    }

    /// Its own, or the strongest among a job's groups.
    pub fn perturbation(&self) -> Perturb {
        self.and_groups().map(|config| config.perturb).max().unwrap_or_default()
    }
}
