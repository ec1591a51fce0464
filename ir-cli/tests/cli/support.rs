//! What the tests of the command line share.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use libtest_mimic::{Failed, Trial};
use tempfile::TempDir;

/// Something from outside the repository that a test cannot do without.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    /// A program on the `PATH`.
    Tool(&'static str),
    /// A file or folder that this environment variable names.
    Folder(&'static str),
}

impl Need {
    /// Where it is, if it is there.
    pub fn find(self) -> Option<PathBuf> {
        match self {
            Need::Tool(name) => {
                let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
                std::env::split_paths(&std::env::var_os("PATH")?).map(|dir| dir.join(&file)).find(|path| path.is_file())
            }
            Need::Folder(variable) => std::env::var_os(variable).map(PathBuf::from).filter(|path| path.exists()),
        }
    }
}

/// A test that passes unless `run` panics. If a need is not met it is ignored, or fails when `CI` is set.
pub fn test(name: impl Into<String>, needs: &[Need], run: impl FnOnce() + Send + 'static) -> Trial {
    match needs.iter().find(|need| need.find().is_none()) {
        None => Trial::test(name, || {
            run();
            Ok(())
        }),
        Some(need) => {
            let message = match need {
                Need::Tool(name) => format!("`{name}` is not on the PATH"),
                Need::Folder(variable) => format!("{variable} does not name a folder"),
            };
            Trial::test(name, || Err(Failed::from(message))).with_ignored_flag(std::env::var_os("CI").is_none())
        }
    }
}

/// The `ir` binary.
pub fn ir() -> Command {
    Command::new(env!("CARGO_BIN_EXE_ir"))
}

/// A path from the root of the workspace.
pub fn in_workspace(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    /// The exit status, or `None` after a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command to its end.
pub fn outcome(command: &mut Command) -> Outcome {
    let Output { status, stdout, stderr } = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    Outcome { status: status.code(), stdout: text(stdout), stderr: text(stderr) }
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
pub fn stdout(command: &mut Command) -> String {
    let outcome = outcome(command);
    assert_eq!(outcome.status, Some(0), "{command:?}: {}", outcome.stderr);
    outcome.stdout
}

/// A folder that is removed when the test ends.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(TempDir::new().expect("a temporary folder"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and returns its path.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::write(&path, contents).expect("a temporary file");
        path
    }
}

/// Makes a trial of each function, named by its module and itself, with what it needs in brackets.
macro_rules! tests {
    ($($name:ident $([$($need:expr),*])?),* $(,)?) => {{
        let module = module_path!().rsplit("::").next().unwrap_or_default();
        vec![$($crate::support::test(format!("{module}::{}", stringify!($name)), &[$($($need),*)?], $name)),*]
    }};
}
pub(crate) use tests;
