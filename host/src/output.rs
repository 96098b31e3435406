//! Writing files so that a failure leaves what was there.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// Writes a file whole or not at all. `-` is standard output.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    write_all(&[(path, contents)])
}

/// As [`write()`], and replaces no file until each has been written beside its place.
pub fn write_all(files: &[(&Path, &[u8])]) -> Result<()> {
    let staged = files.iter().map(|&(path, contents)| stage(path, contents).map_err(Error::io("write", path)));
    for (staged, &(path, contents)) in staged.collect::<Result<Vec<_>>>()?.into_iter().zip(files) {
        let written = match staged {
            Some((file, place)) => file.persist(place).map(drop).map_err(io::Error::from),
            None => stream(path, contents),
        };
        written.map_err(Error::io("write", path))?;
    }
    Ok(())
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

/// A temporary file and the place to which to rename it, or `None` for a device or a pipe, which must stay.
fn stage(path: &Path, contents: &[u8]) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(fs::Metadata::is_dir) {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    // These name an open descriptor, even where that is a regular file.
    let descriptor = ["-", "/dev/stdout", "/dev/stderr"].iter().any(|name| path == Path::new(name));
    if descriptor || path.starts_with("/dev/fd") || existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return Ok(None);
    }
    // A symbolic link stays, and its target is replaced.
    let place = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let folder = place.parent().unwrap_or(&place);
    // `File::create_new` gives the usual permissions, where a temporary file would be private.
    let mut file = tempfile::Builder::new().prefix(".eggress").make_in(folder, |path| fs::File::create_new(path))?;
    file.as_file_mut().write_all(contents)?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    Ok(Some((file, place)))
}

fn stream(path: &Path, contents: &[u8]) -> io::Result<()> {
    let written = if path == Path::new("-") {
        io::stdout().write_all(contents).and_then(|()| io::stdout().flush())
    } else {
        fs::File::options().append(true).open(path)?.write_all(contents)
    };
    // A reader that stops early, such as `head`, has all that it wants.
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}
