//! Random programs from Csmith, each of which prints a checksum of its state.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::tools::{command, output, with_time_limit};
use crate::{Corpus, Form};

/// Where Debian puts the headers that Csmith's programs include.
pub const CSMITH_HEADERS: &str = "/usr/include/csmith";

/// A program that runs for longer than this under `gcc -O0` is taken not to end.
const SECONDS: u32 = 1;

/// The program of one seed.
#[derive(Clone, Debug)]
pub struct Csmith {
    folder: PathBuf,
    /// What gcc's build of it prints.
    pub expected_output: String,
}

impl Csmith {
    /// Its LLVM text.
    pub fn llvm_file(&self, form: Form) -> PathBuf {
        llvm_file(&self.folder, form)
    }

    /// Runs a command that is to run this program, and says what is wrong with the outcome.
    pub fn check(&self, command: &Command) -> io::Result<()> {
        let found = output(&mut with_time_limit(command, 30 * SECONDS))?;
        if found != self.expected_output {
            return Err(io::Error::other(format!("{command:?} printed {found:?}, and gcc {:?}", self.expected_output)));
        }
        Ok(())
    }
}

fn llvm_file(folder: &Path, form: Form) -> PathBuf {
    folder.join(form.name()).with_extension("ll")
}

impl Corpus {
    /// The program that Csmith makes of a seed, unless it does not end.
    pub fn csmith(&self, seed: u64) -> io::Result<Option<Csmith>> {
        let folder = self.folder.join("csmith").join(seed.to_string());
        if !folder.exists() {
            let unfinished = folder.with_extension(std::process::id().to_string());
            fs::create_dir_all(&unfinished)?;
            self.generate(seed, &unfinished)?;
            // If this fails, another process has got there first.
            fs::rename(&unfinished, &folder).or_else(|_| fs::remove_dir_all(&unfinished))?;
        }
        match fs::read_to_string(folder.join("expected.txt")) {
            Ok(expected_output) => Ok(Some(Csmith { folder, expected_output })),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn generate(&self, seed: u64, folder: &Path) -> io::Result<()> {
        let (source, executable) = (folder.join("program.c"), folder.join("program.exe"));
        fs::write(&source, output(command(["csmith", "--seed", &seed.to_string()]).current_dir(folder))?)?;
        let compile = |compiler: &[String], flags: &[&str], product: &Path| {
            output(command(compiler).args(["-w", "-I", CSMITH_HEADERS]).args(flags).arg(&source).arg("-o").arg(product))
        };
        compile(&self.gcc, &["-O0"], &executable)?;
        if let Ok(expected) = output(&mut with_time_limit(&self.run(&executable), SECONDS)) {
            fs::write(folder.join("expected.txt"), expected)?;
            for form in Form::ALL {
                compile(&self.clang, form.flags(), &llvm_file(folder, form))?;
            }
        }
        fs::remove_file(executable)
    }
}
