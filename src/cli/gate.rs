//! The flags that say how a comparison is judged.

use crate::model::Judging;

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Comparing targets")]
pub struct GateArgs {
    /// Exit with 1 if a target broke or is slower than the first, and with 4 if that is not ruled out
    #[arg(long)]
    fail_on_regression: bool,

    /// The loss of speed that matters; a smaller change counts as the same
    #[arg(long, value_name = "PERCENT", default_value = "10%", value_parser = parse_threshold)]
    threshold: f64,
}

impl GateArgs {
    pub fn judging(self) -> Judging {
        Judging { threshold: self.threshold, gate: self.fail_on_regression }
    }
}

/// The sign is required, since 0.5 could mean a half or half a percent.
fn parse_threshold(text: &str) -> Result<f64, &'static str> {
    (text.trim().strip_suffix('%'))
        .and_then(|number| number.trim().parse::<f64>().ok())
        .filter(|percent| (0.1..=99.0).contains(percent))
        .map(|percent| percent / 100.0)
        .ok_or("expected 0.1% to 99%, with the sign; for example --threshold 5%")
}
