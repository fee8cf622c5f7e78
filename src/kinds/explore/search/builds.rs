//! Bounds the search's time in programs that build a kernel. Even from the driver's cache, a build
//! can take as long as ten other programs.

use std::time::Duration;

/// Of the batches' time.
const TIME_SHARE: f64 = 0.15;
/// This many are let in for each other program, however slow they are.
const FEWEST: f64 = 0.01;
/// This many may come in a row, and so come before anything is known of their time.
const MOST_CREDIT: f64 = 8.0;
/// About how many of the latest programs a mean is over, so that a cold cache is soon forgotten.
const REMEMBERED: f64 = 32.0;

#[derive(Default)]
struct Mean {
    count: f64,
    seconds: f64,
}

#[derive(Default)]
pub struct Builds {
    building: Mean,
    others: Mean,
    /// In programs that build.
    used_credit: f64,
}

impl Builds {
    pub fn learn(&mut self, builds: bool, took: Duration) {
        let mean = if builds { &mut self.building } else { &mut self.others };
        mean.count = REMEMBERED.min(mean.count + 1.0);
        mean.seconds += (took.as_secs_f64() - mean.seconds) / mean.count;
    }

    /// Whether the next program may run.
    pub fn admit(&mut self, builds: bool) -> bool {
        let is_admitted = !builds || self.used_credit + 1.0 <= MOST_CREDIT;
        if !builds {
            let affordable_s = self.others.seconds * TIME_SHARE / (1.0 - TIME_SHARE);
            let earned = match self.building.seconds {
                0.0 => MOST_CREDIT,
                seconds => FEWEST.max(affordable_s / seconds),
            };
            self.used_credit = (self.used_credit - earned).max(0.0);
        } else if is_admitted {
            self.used_credit += 1.0;
        }
        is_admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 1,000 programs that build in this time, among 4,000 that take 5 ms.
    fn admitted(build_ms: u64) -> usize {
        let mut builds = Builds::default();
        let runs = |is_building: &bool| {
            builds.learn(
                *is_building,
                Duration::from_millis(if *is_building { build_ms } else { 5 }),
            );
            builds.admit(*is_building)
        };
        (0..5000).map(|number| number % 5 == 0).filter(runs).filter(|&it| it).count()
    }

    #[test]
    fn slow_builds_get_their_share_of_the_time_and_quick_ones_are_not_held_back() {
        assert_eq!(admitted(3), 1000);
        assert!((88..=98).contains(&admitted(40)), "{}", admitted(40));
        assert!((40..=50).contains(&admitted(2000)), "{}", admitted(2000));
    }
}
