//! The list of programs, and how each is built.

use std::io;
use std::path::Path;
use std::process::Command;

use crate::libraries::*;
use crate::tools::crate_folder;

/// The groups that the benchmark reports separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    /// A real library, unmodified, with a driver.
    Program,
    /// One small file.
    Kernel,
}

/// What a program is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Set {
    /// Profiles, and the tests.
    Tuning,
    /// Telling whether a gain is general. It is never profiled: one that has to be moves to the other set.
    Check,
}

/// A C program whose output depends only on its argument.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Program {
    /// Its name, which is also that of its folder in the corpus.
    pub name: &'static str,
    /// Whether it is a real program or a kernel.
    pub group: Group,
    /// Whether the compiler may be tuned on it.
    pub set: Set,
    /// Where its `main` is, in the folder `c`.
    path: &'static str,
    /// The text of that file and of the header that it includes.
    texts: [&'static str; 2],
    pub(crate) library: Option<&'static Library>,
}

/// One C file.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Unit {
    pub name: &'static str,
    /// For the program's own file, the text that it depends on.
    own_texts: Option<[&'static str; 2]>,
}

impl Program {
    /// Each set's programs and then its kernels.
    pub fn all() -> impl Iterator<Item = &'static Program> {
        [PROGRAMS, KERNELS, CHECK_PROGRAMS, CHECK_KERNELS].into_iter().flatten()
    }

    /// Those of the tuning set.
    pub fn tuning() -> impl Iterator<Item = &'static Program> {
        Program::all().filter(|program| program.set == Set::Tuning)
    }

    /// Whether the program's own file has this word.
    pub(crate) fn mentions(&self, word: &str) -> bool {
        self.texts[0].contains(word)
    }

    pub(crate) fn units(&self) -> impl Iterator<Item = Unit> + use<> {
        let library_files = self.library.into_iter().flat_map(|library| library.files.split_whitespace());
        library_files
            .map(|name| Unit { name, own_texts: None })
            .chain([Unit { name: "main", own_texts: Some(self.texts) }])
    }

    /// Adds a C file, and the flags that it needs, to a compiler's command.
    pub(crate) fn add_input(&self, unit: Unit, command: &mut Command) -> io::Result<()> {
        let own_folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("c");
        let (mut folder, mut file) = (own_folder, self.path.to_owned());
        if let Some(library) = self.library {
            let root = crate_folder(library.package)?;
            command.args(library.folders.iter().flat_map(|folder| ["-I".into(), root.join(folder)]));
            command.arg("-I").arg(folder.join("config"));
            command.args(library.defines.iter().map(|define| format!("-D{define}")));
            if unit.own_texts.is_none() {
                (folder, file) = (root.join(library.folders[0]), format!("{}.c", unit.name));
            }
        }
        command.arg(folder.join(file));
        Ok(())
    }
}

macro_rules! program {
    ($set:ident, $folder:literal, $name:literal, $group:ident, $library:expr) => {
        Program {
            name: $name,
            group: Group::$group,
            set: Set::$set,
            path: concat!($folder, "/", $name, ".c"),
            texts: [include_str!(concat!("../c/", $folder, "/", $name, ".c")), include_str!("../c/workload.h")],
            library: $library,
        }
    };
}

macro_rules! kernels {
    ($set:ident, $folder:literal: $($name:literal),* $(,)?) => { &[$(program!($set, $folder, $name, Kernel, None)),*] };
}

/// Brotli, bzip2, Lua 5.4, zlib, PCRE2 without its JIT, and SQLite.
const PROGRAMS: &[Program] = &[
    program!(Tuning, "programs", "brotli", Program, Some(&BROTLI)),
    program!(Tuning, "programs", "bzip2", Program, Some(&BZIP2)),
    program!(Tuning, "programs", "lua", Program, Some(&LUA)),
    program!(Tuning, "programs", "zlib", Program, Some(&ZLIB)),
    program!(Tuning, "programs", "pcre2", Program, Some(&PCRE2)),
    program!(Tuning, "programs", "sqlite", Program, Some(&SQLITE)),
];

/// Small programs of the classic kinds.
const KERNELS: &[Program] = kernels![Tuning, "kernels":
    "adpcm",
    "array_sums",
    "binary_trees",
    "bytecode",
    "checksums",
    "csv",
    "edit_distance",
    "fannkuch",
    "fft",
    "hash_table",
    "heapsort",
    "indirect_calls",
    "json",
    "large_heapsort",
    "linked_lists",
    "lone_loops",
    "mandelbrot",
    "matrix_product",
    "n_body",
    "pattern_machine",
    "recursion",
    "row_pointers",
    "sha256",
    "sieve",
    "spectral_norm",
    "string_building",
    "tree_walker",
];

const CHECK_PROGRAMS: &[Program] = &[
    program!(Check, "check", "expat", Program, Some(&EXPAT)),
    program!(Check, "check", "lz4", Program, Some(&LZ4)),
    program!(Check, "check", "oniguruma", Program, Some(&ONIGURUMA)),
    program!(Check, "check", "quickjs", Program, Some(&QUICKJS)),
    program!(Check, "check", "webp", Program, Some(&WEBP)),
    program!(Check, "check", "xz", Program, Some(&XZ)),
];

const CHECK_KERNELS: &[Program] = kernels![Check, "check":
    "balanced_tree",
    "big_numbers",
    "diffusion",
    "elimination",
    "keccak",
    "life",
    "lzw",
    "register_machine",
    "requests",
    "shortest_paths",
    "transcoding",
    "wavelet",
];
