//! The product as a user runs it, on real drivers. One binary holds all of these tests, so that
//! those which wait overlap with those which compute.

mod common;

mod blame;
mod commands;
mod compare;
mod depth;
mod devices;
mod diagnose;
mod expect;
mod explore;
mod faults;
mod file_axes;
mod files;
mod founding;
mod hidden_faults;
mod in_flight;
mod jobs;
mod kept_faults;
mod leaks;
mod limits;
mod other_drivers;
mod own_kernel;
mod page;
mod privacy;
mod processes;
mod record;
mod released;
mod repro;
mod scenarios;
mod scenarios_sound;
mod skips;
mod speed;
mod survival;
mod sweep;
mod test_layer;
mod trend;
mod tune;
mod users_files;
mod verdicts;
mod watch;
mod watch_blame;
mod watch_rules;
