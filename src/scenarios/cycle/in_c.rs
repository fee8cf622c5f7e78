//! The cycle's calls in C, from `cycle.c`.

use std::borrow::Borrow;

use super::matmul::Recipe;
use super::{dimensions, image_size, input_pool, pins_host_buffers, recipe, round_trip_threads};
use crate::model::{Config, Contexts, HostMemory, QueueOrder, Sharing, Transfer, Wait};
use crate::program::Setting;
use crate::program::c::{Compiles, Helper, Test, text};

#[derive(askama::Template)]
#[template(path = "scenarios/cycle/cycle.c", escape = "none")]
struct Text<'a> {
    config: &'a Config,
    since_1_2: bool,
    profiled: bool,
    verifies: bool,
}

impl Text<'_> {
    /// Templates have no conditional expression.
    fn either(
        &self,
        condition: impl Borrow<bool>,
        yes: &'static str,
        no: &'static str,
    ) -> &'static str {
        if *condition.borrow() { yes } else { no }
    }

    fn queue_flags(&self) -> &str {
        match (self.profiled, self.config.order) {
            (false, QueueOrder::InOrder) => "0",
            (true, QueueOrder::InOrder) => "CL_QUEUE_PROFILING_ENABLE",
            (false, QueueOrder::OutOfOrder) => "CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE",
            (true, QueueOrder::OutOfOrder) => {
                "CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE"
            }
        }
    }

    fn pins_host_buffers(&self) -> bool {
        pins_host_buffers(self.config)
    }

    /// `None` if all do.
    fn round_trip_threads(&self) -> Option<u32> {
        Some(round_trip_threads(self.config)).filter(|&some| some < self.config.threads)
    }

    fn bytes(&self) -> u64 {
        dimensions(self.config).0
    }

    fn input_bytes(&self) -> usize {
        4 * input_pool(self.config, 0).words()
    }

    fn order(&self) -> u64 {
        dimensions(self.config).1.into()
    }

    fn image_size(&self) -> (u64, u64) {
        image_size(self.config).unwrap_or_default()
    }

    fn matmul(&self) -> Option<Recipe> {
        recipe(self.config)
    }
}

pub fn test(config: &Config, setting: &Setting) -> Test {
    let Setting { since_1_2, profile, verify, .. } = *setting;
    let text = Text { config, since_1_2, profiled: profile, verifies: verify };
    let launches = text.matmul().is_some();
    let wanted = [
        (Helper::Context, true),
        (Helper::Margins, true),
        (Helper::Allocate, !pins_host_buffers(config)),
        (Helper::Build, launches),
        (Helper::OldImages, !since_1_2),
    ];
    let helpers: Vec<_> =
        wanted.into_iter().filter_map(|(helper, wanted)| wanted.then_some(helper)).collect();
    Test {
        set_up: "    set_up();\n".into(),
        tear_down: "    tear_down();\n".into(),
        loops: true,
        compiles: if launches { Compiles::UntilWarm } else { Compiles::Never },
        ..Test::of(&text, &helpers)
    }
}
