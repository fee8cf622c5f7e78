//! Finds the machine's targets. Listing loads drivers, so it too happens in a worker.
//!
//! That also protects the environment: loaders cut `OPENCL_LAYERS` and `OCL_ICD_FILENAMES` at the
//! first colon in place. If the listing crashes, each driver is listed alone.

use std::slice;
use std::time::Duration;

use anyhow::{Context, Result};

use super::process::Process;
use super::watch::Watch;
use super::{driver, is_interrupted, naming, os, sanitizer, worker_command};
use crate::board::{Board, Size};
use crate::model::{Driver, Listing, Settings, Survey, Target, Task};

/// Lists the devices of these drivers, or of the system's if there are none.
pub fn survey(drivers: &[Driver], timeout: Duration) -> Result<Survey> {
    let mut survey = Survey::default();
    let mut alone = drivers.to_vec();
    if drivers.is_empty() {
        match list(None, timeout)? {
            Ok(listing) => survey.add(listing, None),
            // One broken driver takes all others with it, so each gets a process of its own.
            Err(failure) => {
                survey.problems.push(format!("listing all drivers together failed: {failure}"));
                alone = driver::installed();
            }
        }
    }
    for driver in alone.iter().take_while(|_| !is_interrupted()) {
        match list(Some(driver), timeout)? {
            Ok(listing) => survey.add(listing, Some(driver)),
            Err(failure) => {
                survey.problems.push(format!("{} cannot be listed: {failure}", driver.icd))
            }
        }
    }
    number_namesakes(&mut survey.targets);
    Ok(survey)
}

/// The listing, or how its worker failed.
fn list(only: Option<&Driver>, timeout: Duration) -> Result<Result<Listing, String>> {
    let start = || {
        let file = os::board_file()?;
        let board = Board::create(&file, Size::default())?;
        board.assign(&Task::List);
        std::io::Result::Ok((Process::spawn(worker_command::for_listing(&file, only)?)?, board))
    };
    let (mut worker, board) = start().context("cannot start a worker")?;
    let settings = &Settings { timeout, ..Settings::default() };
    let mut watch = Watch::new(slice::from_ref(&board), settings, 0);
    let end = watch.follow(slice::from_mut(&mut worker), false, &mut |_| Ok(()))?[0];
    let remains = worker.end();
    let failure = || {
        let ended = naming::outcome(&board, &watch.ending(0, end, remains.status), &remains.output);
        sanitizer::judge(ended, &remains.output, &sanitizer::worker_name())
    };
    let listing = board.listing();
    let limit = watch.limits.behind_listing(&board, listing.as_ref());
    let Some(mut listing) = listing else {
        return Ok(Err(limit.unwrap_or_else(|| failure().summary())));
    };
    listing.problems.extend(limit);
    Ok(Ok(listing))
}

impl Survey {
    fn add(&mut self, listing: Listing, isolated: Option<&Driver>) {
        self.loader = self.loader.take().or(listing.loader);
        self.loader_error = self.loader_error.take().or(listing.loader_error);
        self.problems.extend(listing.problems);
        for (platform, devices) in listing.platforms {
            if devices.is_empty() {
                self.empty_platforms.push(platform.name.clone());
            }
            for device in devices {
                self.targets.push(Target {
                    label: isolated.map_or_else(
                        || Target::usual_label(&platform, &device),
                        |d| d.label.clone(),
                    ),
                    index: self.targets.len(),
                    isolated: isolated.cloned(),
                    platform: platform.clone(),
                    device,
                    sanitizer: sanitizer::sanitizer_of(isolated),
                });
            }
        }
    }
}

/// Targets with one label get their index after it.
fn number_namesakes(targets: &mut [Target]) {
    loop {
        let labels: Vec<String> = targets.iter().map(|target| target.label.clone()).collect();
        let shared = |label: &String| labels.iter().filter(|other| *other == label).count() > 1;
        if !labels.iter().any(shared) {
            return;
        }
        for target in targets.iter_mut().filter(|target| shared(&target.label)) {
            target.label = format!("{}-{}", target.label, target.index);
        }
    }
}
