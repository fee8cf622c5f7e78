//! The flags that shape charts and the page.

use crate::report::Look;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Charts and page")]
pub struct LookArgs {
    /// The title of the page, and a line above each chart's own
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,

    /// Show the target OLD as NEW; repeatable
    #[arg(long = "label", value_name = "OLD=NEW", value_parser = parse_label)]
    labels: Vec<(String, String)>,

    /// The size of a chart; its PNG has twice the pixels each way [default: 640 wide, and as high as it needs]
    #[arg(long, value_name = "WxH", value_parser = parse_size)]
    size: Option<(u32, u32)>,
}

impl LookArgs {
    pub fn look(&self) -> Look {
        Look { title: self.title.clone(), labels: self.labels.clone(), size: self.size }
    }
}

fn parse_label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .filter(|(old, new)| !old.is_empty() && !new.trim().is_empty())
        .map(|(old, new)| (old.to_string(), new.to_string()))
        .ok_or("expected OLD=NEW, for example --label 'pocl=PoCL 3.1'")
}

fn parse_size(text: &str) -> Result<(u32, u32), &'static str> {
    text.split_once(['x', 'X'])
        .and_then(|(width, height)| Some((width.parse().ok()?, height.parse().ok()?)))
        .filter(|(width, height)| (480..=2000).contains(width) && (320..=1500).contains(height))
        .ok_or("expected WIDTHxHEIGHT from 480x320 to 2000x1500, for example --size 1200x700")
}
