//! Writes what the user asked for. A file is replaced whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::failure::Failure;

/// Writes to a file, or to standard output if there is none or it is `-`.
pub fn write(path: Option<&Path>, contents: impl AsRef<[u8]>) -> Result<(), Failure> {
    let contents = contents.as_ref();
    match path.filter(|&path| path != "-") {
        Some(path) => {
            replace(path, contents).map_err(|error| Failure::usage(format!("cannot write {}: {error}", path.display())))
        }
        None => {
            let mut stdout = io::stdout().lock();
            let written = stdout.write_all(contents).and_then(|()| stdout.flush());
            written.map_err(|error| Failure::usage(format!("cannot write to standard output: {error}")))
        }
    }
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    // A device or a pipe cannot be replaced, and a link is followed.
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, contents);
    }
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(contents)?;
    file.persist(path)?;
    Ok(())
}
