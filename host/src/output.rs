//! Writing files so that a failure leaves what was there.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use crate::{Error, Result};

/// Writes a file whole or not at all. `-` is standard output.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    write_all(&[(path.into(), contents)])
}

/// As [`write()`], for files that change together or not at all.
pub fn write_all(files: &[(PathBuf, impl AsRef<[u8]>)]) -> Result<()> {
    let (mut staged, mut streams) = (Vec::<(&Path, Staged)>::new(), Vec::new());
    for (path, contents) in files {
        let contents = contents.as_ref();
        let Some(place) = place(path).map_err(Error::io("write", path))? else {
            streams.push((path, contents));
            continue;
        };
        if let Some((other, _)) = staged.iter().find(|(_, other)| other.place == place) {
            return Err(Error::Usage(format!("the outputs {} and {} are one file", other.display(), path.display())));
        }
        staged.push((path, Staged::new(place, contents).map_err(Error::io("write", path))?));
    }
    // What has gone to a stream cannot be taken back, so those come before any file changes.
    streams.into_iter().try_for_each(|(path, contents)| stream(path, contents).map_err(Error::io("write", path)))?;
    let mut done = Vec::new();
    for (path, file) in staged {
        match file.put_in_place() {
            Ok(replaced) => done.push(replaced),
            Err(error) => {
                done.into_iter().for_each(Replaced::undo);
                return Err(Error::io("write", path)(error));
            }
        }
    }
    Ok(())
}

/// Writes to standard error. If that is closed, there is nobody to tell.
pub fn note(text: impl AsRef<[u8]>) {
    io::stderr().write_all(text.as_ref()).ok();
}

/// Refuses an output that is one of these files, under any name.
pub fn protect<'a>(files: impl IntoIterator<Item = &'a Path>, output: &Path) -> Result<()> {
    let place = |path: &Path| fs::canonicalize(path).ok().filter(|path| path.is_file());
    let replaced =
        place(output).and_then(|output| files.into_iter().find(|file| place(file).as_ref() == Some(&output)));
    replaced.map_or(Ok(()), |file| {
        Err(Error::Usage(format!("writing {} would destroy the input {}", output.display(), file.display())))
    })
}

/// The file that a path leads to, which need not exist yet, or `None` for a device or a pipe, which must stay.
fn place(path: &Path) -> io::Result<Option<PathBuf>> {
    if path == Path::new("-") {
        return Ok(None);
    }
    match fs::metadata(path) {
        Ok(existing) if existing.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(existing) if !existing.is_file() => return Ok(None),
        // A loop of links is such an error, so the walk below ends.
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let mut place = path.to_path_buf();
    loop {
        let is_folder = ["/", "/."].iter().any(|end| place.as_os_str().as_bytes().ends_with(end.as_bytes()));
        let (Some(folder), Some(name), false) = (place.parent(), place.file_name(), is_folder) else {
            return Err(io::ErrorKind::IsADirectory.into());
        };
        let folder = fs::canonicalize(Path::new(".").join(folder))?;
        // These name an open descriptor, even where that is a regular file.
        if folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd")) {
            return Ok(None);
        }
        // A symbolic link stays, and its target is written.
        match fs::read_link(folder.join(name)) {
            Ok(target) => place = folder.join(target),
            Err(_) => return Ok(Some(folder.join(name))),
        }
    }
}

/// A whole file, beside the place that it is to take.
struct Staged {
    file: NamedTempFile,
    place: PathBuf,
}

/// What it takes to have a place as it was.
enum Replaced {
    Nothing(PathBuf),
    /// Another link to the old file, if the file system has links, and its place.
    File(Option<TempPath>, PathBuf),
}

/// Makes something under an unused name in the folder of `place`.
fn beside<T>(place: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".eggress").make_in(place.parent().unwrap_or(place), make)
}

impl Staged {
    fn new(place: PathBuf, contents: &[u8]) -> io::Result<Self> {
        // `File::create_new` gives the usual permissions, where a temporary file would be private.
        let mut file = beside(&place, |path| File::create_new(path))?;
        file.as_file_mut().write_all(contents)?;
        if let Ok(existing) = fs::metadata(&place) {
            file.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Self { file, place })
    }

    fn put_in_place(self) -> io::Result<Replaced> {
        let Self { file, place } = self;
        let link = || beside(&place, |path| fs::hard_link(&place, path)).ok().map(NamedTempFile::into_temp_path);
        let old = place.exists().then(link);
        file.persist(&place)?;
        Ok(match old {
            Some(link) => Replaced::File(link, place),
            None => Replaced::Nothing(place),
        })
    }
}

impl Replaced {
    /// The error that led here is the one to report, so a second one is dropped.
    fn undo(self) {
        match self {
            Replaced::Nothing(place) => drop(fs::remove_file(place)),
            Replaced::File(link, place) => drop(link.map(|link| link.persist(place))),
        }
    }
}

fn stream(path: &Path, contents: &[u8]) -> io::Result<()> {
    let written = if path == Path::new("-") {
        io::stdout().write_all(contents).and_then(|()| io::stdout().flush())
    } else {
        File::options().append(true).open(path)?.write_all(contents)
    };
    // A reader that stops early, such as `head`, has all that it wants.
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}
