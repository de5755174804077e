//! The file source, on real folders.
#![cfg(test)]

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::thread::sleep;
use std::time::Duration;

use lateen_api::Resource;
use lateen_files::{Batch, Change, Files, REMOVAL_DELAY, Watcher};
use tempfile::TempDir;

fn service(name: &str, port: u16) -> String {
    format!("---\napiVersion: v1\nkind: Service\nmetadata: {{name: {name}}}\nspec: {{ports: [{{port: {port}}}]}}\n")
}

fn describe(batch: &Batch) -> Vec<String> {
    let describe = |change: &Change| match change {
        Change::Put(Resource::Service(service)) => format!("{}={}", service.meta.name, service.spec.ports[0].port),
        Change::Put(other) => other.id().to_string(),
        Change::Remove(id) => format!("-{}", id.name),
    };
    batch.changes.iter().map(describe).collect()
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn replace(&self, name: &str, text: &str) {
        self.write(".new", text);
        self.rename(".new", name);
    }

    fn link(&self, name: &str, target: impl AsRef<Path>) {
        symlink(target, self.path(".link")).unwrap();
        self.rename(".link", name);
    }

    fn watch(&self, root: &str, first: &[&str]) -> Feed {
        let (files, batch) = Files::open([self.path(root)]).unwrap();
        assert_eq!(describe(&batch), first);
        Feed::new(files)
    }
}

struct Feed {
    batches: Receiver<Batch>,
    _watcher: Watcher,
}

impl Feed {
    fn new(files: Files) -> Self {
        let (sender, batches) = channel();
        Self { batches, _watcher: files.watch(move |batch| _ = sender.send(batch)) }
    }

    #[track_caller]
    fn next(&self) -> Batch {
        self.batches.recv_timeout(Duration::from_secs(20)).unwrap()
    }

    #[track_caller]
    fn expect(&self, changes: &[&str]) {
        let mut seen = Vec::new();
        while seen.len() < changes.len() {
            seen.extend(describe(&self.next()));
        }
        assert_eq!(seen, changes);
    }

    #[track_caller]
    fn expect_report(&self, words: &str) -> Batch {
        let batch = self.next();
        assert!(batch.changes.is_empty() && batch.reports[0].text.contains(words), "{batch:?}");
        batch
    }

    #[track_caller]
    fn expect_no_change(&self) {
        sleep(3 * REMOVAL_DELAY);
        assert_eq!(self.batches.try_iter().flat_map(|batch| describe(&batch)).collect::<Vec<_>>(), [""; 0]);
    }
}

#[test]
fn only_manifests_are_read_and_only_differences_delivered() {
    let folder = Folder::new();
    folder.write("deep/er/a.yml", &(service("a", 1) + &service("b", 1)));
    for name in [".a.yaml", "a.yaml~", "#a.yaml#", "a.yaml.swp", ".git/a.yaml", "README"] {
        folder.write(name, "[");
    }
    folder.link("deep/loop", "..");
    let feed = folder.watch("", &["a=1", "b=1"]);
    folder.write("deep/er/a.yml", &format!("# moved\n{}{}", service("b", 2), service("a", 1)));
    feed.expect(&["b=2"]);
    folder.replace("deep/er/a.yml", "");
    feed.expect(&["-a", "-b"]);
}

#[test]
fn a_broken_file_is_fatal_at_first_and_keeps_its_content_later() {
    let folder = Folder::new();
    assert!(Files::open([folder.path("absent")]).err().unwrap().to_string().contains("cannot read"));
    folder.write("a.yaml", "a: [");
    assert!(Files::open([folder.path("")]).err().unwrap().to_string().contains("invalid YAML"));

    folder.write("a.yaml", &service("a", 1));
    let feed = folder.watch("", &["a=1"]);
    folder.write("a.yaml", "a: [");
    assert_eq!(feed.expect_report("previous content").broken_files, 1);
    folder.write("a.yaml", "");
    feed.expect_report("is empty");
    folder.write("a.yaml", "apiVersion: v1\nkind: Service\n");
    assert_eq!(feed.expect_report("has no name").broken_files, 0);
    feed.expect_no_change();
    fs::remove_file(folder.path("a.yaml")).unwrap();
    feed.expect(&["-a"]);
}

#[test]
fn a_file_is_not_read_while_it_is_open() {
    let folder = Folder::new();
    folder.write("a.yaml", &(service("a", 1) + &service("b", 1)));
    let feed = folder.watch("", &["a=1", "b=1"]);
    let mut file = File::create(folder.path("a.yaml")).unwrap();
    file.write_all(service("a", 2).as_bytes()).unwrap();
    feed.expect_report("still being written");
    file.write_all(service("b", 2).as_bytes()).unwrap();
    drop(file);
    feed.expect(&["a=2", "b=2"]);
}

#[test]
fn saving_as_vim_does_removes_nothing_however_slow() {
    for root in ["", "a.yaml"] {
        let folder = Folder::new();
        folder.write("a.yaml", &service("a", 1));
        let feed = folder.watch(root, &["a=1"]);
        folder.rename("a.yaml", "a.yaml~");
        let mut file = File::create(folder.path("a.yaml")).unwrap();
        feed.expect_no_change();
        file.write_all(service("a", 2).as_bytes()).unwrap();
        drop(file);
        feed.expect(&["a=2"]);
    }
}

#[test]
fn a_mounted_config_map_changes_in_one_batch() {
    let folder = Folder::new();
    let publish = |version: u16| {
        folder.write(&format!("..{version}/a.yaml"), &service("a", version));
        folder.write(&format!("..{version}/b.yaml"), &service("b", version));
        folder.link("..data", format!("..{version}"));
    };
    publish(1);
    folder.link("a.yaml", "..data/a.yaml");
    folder.link("b.yaml", "..data/b.yaml");
    let (whole, single) = (folder.watch("", &["a=1", "b=1"]), folder.watch("a.yaml", &["a=1"]));
    for version in 2..5 {
        publish(version);
        fs::remove_dir_all(folder.path(&format!("..{}", version - 1))).unwrap();
        assert_eq!(describe(&whole.next()), [format!("a={version}"), format!("b={version}")]);
        single.expect(&[&format!("a={version}")]);
    }
}

#[test]
fn the_target_of_a_link_is_watched() {
    let folder = Folder::new();
    folder.write("elsewhere/a.txt", &service("a", 1));
    folder.write("config/README", "");
    folder.link("config/a.yaml", "../elsewhere/a.txt");
    let feed = folder.watch("config", &["a=1"]);
    folder.write("elsewhere/a.txt", &service("a", 2));
    feed.expect(&["a=2"]);
    fs::remove_dir_all(folder.path("elsewhere")).unwrap();
    feed.expect(&["-a"]);
    folder.write("elsewhere/a.txt", &service("a", 3));
    feed.expect(&["a=3"]);
}

#[test]
fn folders_appear_and_are_replaced() {
    let folder = Folder::new();
    folder.write("config/a.yaml", &service("a", 1));
    let feed = folder.watch("config", &["a=1"]);
    folder.write("config/new/er/b.yaml", &service("b", 1));
    feed.expect(&["b=1"]);
    folder.write("next/a.yaml", &service("a", 2));
    folder.rename("config", "old");
    folder.rename("next", "config");
    feed.expect(&["a=2", "-b"]);
    folder.write("old/a.yaml", &service("a", 3));
    folder.write("config/a.yaml", &service("a", 4));
    feed.expect(&["a=4"]);
}

#[test]
fn the_last_path_wins_and_a_move_removes_nothing() {
    let folder = Folder::new();
    folder.write("2.yaml", &service("a", 2));
    let feed = folder.watch("", &["a=2"]);
    folder.replace("1.yaml", &service("a", 1));
    feed.expect_report("2.yaml:4 is used");
    fs::remove_file(folder.path("2.yaml")).unwrap();
    feed.expect(&["a=1"]);
    folder.replace("1.yaml", "# nothing");
    folder.replace("0.yaml", &service("a", 1));
    feed.expect_no_change();
}

#[test]
fn nothing_is_lost_when_the_queue_overflows() {
    let limit: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    let folder = Folder::new();
    folder.write("a.yaml", &service("a", 1));
    let (files, _) = Files::open([folder.path("")]).unwrap();
    // Equal events in a row would be merged.
    let mut logs = ["1.log", "2.log"].map(|name| File::create(folder.path(name)).unwrap());
    (0..=limit).for_each(|turn| logs[turn % 2].write_all(b".").unwrap());
    folder.write("b.yaml", &service("b", 1));
    fs::remove_file(folder.path("a.yaml")).unwrap();
    Feed::new(files).expect(&["b=1", "-a"]);
}

#[test]
fn a_change_reads_no_other_file() {
    let folder = Folder::new();
    folder.write("config/a.yaml", &service("a", 1));
    // An edit through a hard link in another folder raises no event here, so only a rescan would see it.
    fs::hard_link(folder.path("config/a.yaml"), folder.path("alias")).unwrap();
    let feed = folder.watch("config", &["a=1"]);
    folder.write("alias", &service("a", 2));
    folder.replace("config/b.yaml", &service("b", 1));
    feed.expect(&["b=1"]);
    feed.expect_no_change();
}
