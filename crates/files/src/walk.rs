//! Which files a path stands for.

use std::fs::{self, File, FileType};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lateen_api::limits::MAX_FILE_BYTES;

pub(crate) enum Found {
    /// A symbolic link, before it is followed.
    Link,
    /// A folder, before it is listed.
    Folder,
    File,
    Unreadable(io::Error),
}

type Visit<'a> = dyn FnMut(&Path, Found) + 'a;

/// Reads files from the last, whose definitions win, until `look` finds something.
pub fn find_last<T>(roots: &[PathBuf], look: impl Fn(&Path, &[u8]) -> Option<T>) -> Option<T> {
    let mut files = Vec::new();
    for path in roots {
        root(path, &mut |path, found| files.extend(matches!(found, Found::File).then(|| path.to_owned())));
    }
    files.sort();
    files.iter().rev().find_map(|path| look(path, &read_file(path).ok()?))
}

/// Walks a path that the user gave, which is read whatever its name.
pub(crate) fn root(path: &Path, visit: &mut Visit<'_>) {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => folder(path, visit),
        Ok(_) => visit(path, Found::File),
        Err(error) => visit(path, Found::Unreadable(error)),
    }
}

/// Walks something that is, or was, in a folder.
pub(crate) fn entry(path: &Path, visit: &mut Visit<'_>) {
    typed_entry(path, fs::symlink_metadata(path).map(|metadata| metadata.file_type()), visit);
}

/// Hidden names cover editors' swap and lock files, and a mounted ConfigMap's `..data`.
pub(crate) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

pub(crate) fn has_manifest_name(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    !is_hidden(path) && ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn typed_entry(path: &Path, mut file_type: io::Result<FileType>, visit: &mut Visit<'_>) {
    if is_hidden(path) {
        return;
    }
    if file_type.as_ref().is_ok_and(FileType::is_symlink) {
        visit(path, Found::Link);
        file_type = fs::metadata(path).map(|metadata| metadata.file_type());
    }
    match file_type {
        Ok(file_type) if file_type.is_dir() && !is_own_ancestor(path) => folder(path, visit),
        Ok(file_type) if file_type.is_file() && has_manifest_name(path) => visit(path, Found::File),
        Err(error) if has_manifest_name(path) => visit(path, Found::Unreadable(error)),
        _ => {}
    }
}

fn is_own_ancestor(path: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()));
    let own = identity(path);
    own.is_some() && path.ancestors().skip(1).any(|ancestor| identity(ancestor) == own)
}

fn folder(path: &Path, visit: &mut Visit<'_>) {
    visit(path, Found::Folder);
    let describe = |entry: io::Result<fs::DirEntry>| entry.map(|entry| (entry.path(), entry.file_type()));
    match fs::read_dir(path).and_then(|entries| entries.map(describe).collect::<io::Result<Vec<_>>>()) {
        Ok(mut entries) => {
            entries.sort_unstable_by(|(a, _), (b, _)| a.as_os_str().cmp(b.as_os_str()));
            entries.into_iter().for_each(|(path, file_type)| typed_entry(&path, file_type, visit));
        }
        Err(error) => visit(path, Found::Unreadable(error)),
    }
}

pub(crate) fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    read(File::open(path)?)
}

/// Stops one byte past the limit, which is enough for the parser to refuse the rest.
pub(crate) fn read(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
