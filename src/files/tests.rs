use std::fs;
use std::io::Write;
use std::path::Path;

use tempfile::TempDir;

use super::*;

/// A folder, opened afresh for each step as by one command after another.
struct Place(TempDir);

impl Place {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn dir(&self) -> Dir {
        Dir::open(self.0.path()).unwrap()
    }

    fn set(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// `NAME=TEXT` for each file but the list.
    fn contents(&self) -> Vec<String> {
        fn below(root: &Path, path: &Path) -> Vec<String> {
            let Ok(entries) = fs::read_dir(path) else {
                let name = path.strip_prefix(root).unwrap().to_str().unwrap().replace('\\', "/");
                return vec![format!("{name}={}", fs::read_to_string(path).unwrap())];
            };
            entries.flat_map(|entry| below(root, &entry.unwrap().path())).collect()
        }
        let mut all = below(self.0.path(), self.0.path());
        all.retain(|file| !file.starts_with(list::NAME));
        all.sort();
        all
    }
}

fn write_table(dir: &Dir, text: &str) {
    dir.write_table("t.csv", |file| Ok(file.write_all(text.as_bytes())?)).unwrap();
}

#[test]
fn a_changed_file_stays_until_its_owner_moves_it() {
    let place = Place::new();
    place.dir().write("a.md", "1").unwrap();
    place.dir().write("a.md", "2").unwrap();
    assert_eq!(place.contents(), ["a.md=2"]);
    assert_eq!(
        read(place.0.path(), list::NAME).unwrap().split_inclusive(|&c| c == b'\n').count(),
        1
    );
    place.set("a.md", "mine");
    place.dir().write("a.md", "3").unwrap();
    place.dir().write("a.md", "4").unwrap();
    assert_eq!(place.contents(), ["a.md=mine", "a.new.md=4"]);
    fs::rename(place.0.path().join("a.md"), place.0.path().join("b.md")).unwrap();
    place.dir().write("a.md", "5").unwrap();
    assert_eq!(place.contents(), ["a.md=5", "b.md=mine"]);
    place.set("a.md", "mine");
    place.set("a.new.md", "also mine");
    place.dir().write("a.md", "6").unwrap();
    assert_eq!(place.contents(), ["a.md=mine", "a.new-2.md=6", "a.new.md=also mine", "b.md=mine"]);
}

#[test]
fn without_a_list_nothing_that_differs_is_lost() {
    let place = Place::new();
    for name in ["same.svg", "c/old.svg", "bug.md", "kept/old.svg"] {
        place.set(name, "x");
    }
    let dir = place.dir();
    dir.write("same.svg", "x").unwrap();
    dir.write("c/old.svg", "y").unwrap();
    dir.write_editable("bug.md", "y").unwrap();
    assert_eq!(
        place.contents().join(" "),
        "bug.md=x bug.new.md=y c/old.svg=y kept-2/c/old.svg=x kept/old.svg=x same.svg=x"
    );
}

#[test]
fn only_unchanged_files_are_removed() {
    let place = Place::new();
    let dir = place.dir();
    for name in ["f/current/a", "f/edited/a", "f/old/a", "f/renamed/a"] {
        dir.write(name, "x").unwrap();
    }
    place.set("f/edited/a", "y");
    fs::rename(dir.path().join("f/renamed"), dir.path().join("f/ticket")).unwrap();
    let dir = place.dir();
    dir.remove_outdated("f", |name| name.starts_with("f/current"));
    assert_eq!(place.contents(), ["f/current/a=x", "f/edited/a=y", "f/ticket/a=x"]);
    assert!(!dir.path().join("f/old").exists());
}

#[test]
fn a_kill_or_a_power_cut_makes_no_file_look_changed() {
    let place = Place::new();
    place.dir().write("a", "1").unwrap();
    // Killed twice between the list's line and the rename.
    for text in ["2", "3"] {
        let (path, checksum) = (place.0.path(), list::Checksum::default());
        let killed = || Err(std::io::Error::other("killed"));
        let checksum = checksum.followed_by(text.as_bytes());
        list::List::read(path).add("a".as_ref(), checksum, killed).unwrap_err();
    }
    dir::draft(place.0.path(), "a".as_ref()).unwrap().keep().unwrap();
    place.dir().write("a", "4").unwrap();

    let dir = place.dir();
    write_table(&dir, "h\n");
    assert!(dir.append("t.csv", b"1\n").unwrap());
    write_table(&place.dir(), "other\n");
    place.set("t.csv", "other\n1\0\0");
    write_table(&place.dir(), "other\n1\n2\n");
    assert_eq!(place.contents(), ["a=4", "t.csv=other\n1\n2\n"]);
}

#[test]
fn a_table_that_is_edited_during_a_run_goes_on_beside_it() {
    let place = Place::new();
    let dir = place.dir();
    write_table(&dir, "h\n");
    place.set("t.csv", "h,note\n");
    assert!(!dir.append("t.csv", b"1\n").unwrap());
    write_table(&dir, "h\n1\n");
    assert!(dir.append("t.csv", b"2\n").unwrap());
    assert_eq!(place.contents(), ["t.csv=h,note\n", "t.new.csv=h\n1\n2\n"]);
}

#[cfg(unix)]
#[test]
fn neither_a_link_nor_a_forged_list_reaches_outside() {
    use std::os::unix::fs::symlink;
    let (place, outside) = (Place::new(), Place::new());
    let (inner, outer) = (place.0.path(), outside.0.path());
    outside.set("a", "x");
    let line = |name: &str| format!("{:08x} 1 f/{name}\n", crc32fast::hash(b"x"));
    let climbing = format!("../../{}/a", outer.file_name().unwrap().display());
    place.set(list::NAME, &(line("link/a") + &line(&climbing)));
    place.set("f/own", "own");
    for name in ["f/link", "charts", "kept"] {
        symlink(outer, inner.join(name)).unwrap();
    }
    symlink(outer.join("a"), inner.join("page")).unwrap();
    symlink(outer.join("new"), inner.join(".lock")).unwrap();
    symlink("f/own", inner.join("alias")).unwrap();
    fs::hard_link(outer.join("a"), inner.join("record")).unwrap();
    nix::unistd::mkfifo(&inner.join("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();

    for name in ["page", "charts/a", "fifo"] {
        read(inner, name).unwrap_err();
    }
    assert_eq!(read(inner, "alias").unwrap(), b"own");
    let dir = Dir::lock(inner).unwrap();
    assert!(names_in(inner, "charts").is_empty());
    dir.remove_outdated("f", |_| false);
    for name in ["page", "charts/a", "fifo"] {
        dir.write(name, "y").unwrap();
        assert_eq!(read(inner, name).unwrap(), b"y");
    }
    dir.open_record("record").unwrap().write_all(b"y").unwrap();
    assert_eq!(outside.contents(), ["a=x"]);
}
