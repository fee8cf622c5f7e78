//! This process's cgroups, of either version, with those above them: any of them may hold the limit.

use std::path::{Path, PathBuf};

use procfs::ProcessCGroup;
use procfs::process::MountInfo;

use super::CgroupState;

/// Version 1 writes "no limit" as a number above this.
const UNLIMITED: u64 = 1 << 62;

#[derive(Default)]
pub struct Cgroups {
    own: Vec<PathBuf>,
    above: Vec<PathBuf>,
}

impl Cgroups {
    pub fn new(groups: &[ProcessCGroup], mounts: &[MountInfo]) -> Self {
        let mut found = Self::default();
        for group in groups {
            let holds_it = |mount: &&MountInfo| match group.controllers.first() {
                Some(name) => mount.fs_type == "cgroup" && mount.super_options.contains_key(name),
                None => mount.fs_type == "cgroup2",
            };
            // A container sees only its own part of the tree.
            let place = mounts.iter().filter(holds_it).find_map(|mount| {
                Some((
                    &mount.mount_point,
                    Path::new(&group.pathname).strip_prefix(&mount.root).ok()?,
                ))
            });
            if let Some((top, own)) = place {
                found.own.push(top.join(own));
                found.above.extend(own.ancestors().skip(1).map(|folder| top.join(folder)));
            }
        }
        found
    }

    pub fn state(&self) -> CgroupState {
        let all = [&self.own[..], &self.above].concat();
        let memory = numbers(&all, &["memory.max", "memory.limit_in_bytes"], "");
        // The counts of a cgroup above ours include the neighbours', unless they are `local`.
        let refusals = numbers(&self.own, &["pids.events"], "max ").chain(numbers(
            &self.above,
            &["pids.events.local"],
            "max ",
        ));
        let kills = numbers(&self.own, &["memory.events", "memory.oom_control"], "oom_kill ");
        CgroupState {
            most_tasks: numbers(&all, &["pids.max"], "").min(),
            most_memory_bytes: memory.filter(|&bytes| bytes < UNLIMITED).min(),
            refused_tasks: refusals.sum(),
            memory_kills: kills.sum(),
        }
    }
}

/// The number after `key` in each of these files that exists.
fn numbers(folders: &[PathBuf], files: &[&str], key: &str) -> impl Iterator<Item = u64> {
    let paths = folders.iter().flat_map(|folder| files.iter().map(|file| folder.join(file)));
    let texts = paths.filter_map(|path| std::fs::read_to_string(path).ok());
    texts.filter_map(move |text| text.lines().find_map(|it| it.strip_prefix(key)?.parse().ok()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cgroups of a process in `/slurm/job/step` for each `(controller, mount's root)`.
    fn cgroups(mounts: &[(&str, &str)], files: &[(&str, &str)]) -> (Cgroups, tempfile::TempDir) {
        let dir = tempfile::tempdir().unwrap();
        for (file, text) in files {
            let path = dir.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let describe = |&(name, root): &(&str, &str)| {
            let (kind, top) = (if name.is_empty() { "cgroup2" } else { "cgroup" }, dir.path());
            let top = top.join(name).display().to_string();
            let line = format!("30 20 0:26 {root} {top} rw - {kind} cgroup rw,{name}");
            let controllers = name.split_terminator(',').map(String::from).collect();
            let pathname = "/slurm/job/step".into();
            let group = ProcessCGroup { hierarchy: 0, controllers, pathname };
            (group, MountInfo::from_line(&line).unwrap())
        };
        let (groups, mounts): (Vec<_>, Vec<_>) = mounts.iter().map(describe).unzip();
        (Cgroups::new(&groups, &mounts), dir)
    }

    #[test]
    fn a_limit_above_the_process_is_named_once_it_is_enforced_on_us() {
        let files = [
            ("slurm/pids.max", "4000\n"),
            ("slurm/job/pids.max", "64\n"),
            ("slurm/job/memory.max", "1048576\n"),
            ("slurm/job/step/pids.max", "max\n"),
            ("slurm/job/step/pids.events", "max 3\n"),
            ("slurm/other/pids.max", "2\n"),
        ];
        let (tasks, memory) = (Some("limit of 64 processes"), Some("limit of 1 MiB"));
        for (file, text, limit) in [
            ("slurm/job/step/pids.events", "max 4\n", tasks),
            ("slurm/job/pids.events.local", "max 1\n", tasks),
            ("slurm/job/step/memory.events", "max 9\noom 2\noom_kill 1\n", memory),
            ("slurm/job/step/memory.events", "max 9\noom_kill 0\n", None),
            ("slurm/pids.events", "max 1\n", None),
            ("slurm/memory.events", "oom_kill 1\n", None),
        ] {
            let (own, dir) = cgroups(&[("", "/")], &files);
            let before = own.state();
            std::fs::write(dir.path().join(file), text).unwrap();
            match (own.state().reached_since(before), limit) {
                (Some(advice), Some(limit)) => assert!(advice.contains(limit), "{advice}"),
                (advice, limit) => assert_eq!(advice.as_deref(), limit, "{file}"),
            }
        }
    }

    #[test]
    fn version_1_is_read_from_inside_a_container() {
        let files = [
            ("pids/step/pids.max", "50\n"),
            ("memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("memory/step/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n"),
        ];
        let (own, _dir) = cgroups(&[("pids", "/slurm/job"), ("memory", "/slurm/job")], &files);
        let CgroupState { most_tasks, most_memory_bytes, memory_kills, .. } = own.state();
        assert_eq!((most_tasks, most_memory_bytes, memory_kills), (Some(50), None, 2));
    }
}
