//! The two files through which Linux perf learns of generated code: the map, and the jitdump.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::{env, process, ptr};

use ir_core::EntityRef;

use super::LoadedFunction;
use crate::fork::Lock;
use crate::{host, os};

/// A file that has a process's number in its name, so a forked child needs a new one.
struct ProcessFile {
    process: u32,
    file: File,
    functions: u64,
}

static MAP: Lock<Option<ProcessFile>> = Lock::new(None);
static DUMP: Lock<Option<ProcessFile>> = Lock::new(None);

fn append(
    to: &Lock<Option<ProcessFile>>,
    create: fn(u32) -> io::Result<File>,
    describe: impl FnOnce(&mut ProcessFile) -> Vec<u8>,
) -> io::Result<()> {
    let process = process::id();
    to.with(|open| {
        let open = match open {
            Some(open) if open.process == process => open,
            _ => open.insert(ProcessFile { process, file: create(process)?, functions: 0 }),
        };
        let bytes = describe(open);
        open.file.write_all(&bytes)
    })
}

/// Creates a file in a folder that other users can write, so it follows no link and reuses nothing.
fn create_private(path: &Path) -> io::Result<File> {
    _ = std::fs::remove_file(path);
    let file = OpenOptions::new().read(true).append(true).create_new(true).mode(0o600).open(path);
    file.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

/// Both formats end a name at a control character.
fn printable(name: &str) -> String {
    name.replace(char::is_control, "?")
}

pub(super) fn add_to_map(functions: &[LoadedFunction<'_>]) -> io::Result<()> {
    let line = |LoadedFunction { name, address, artifact }: &LoadedFunction<'_>| {
        format!("{address:x} {:x} {}\n", artifact.code_size, printable(name))
    };
    let create = |process| create_private(format!("/tmp/perf-{process}.map").as_ref());
    append(&MAP, create, |_| functions.iter().map(line).collect::<String>().into())
}

/// The fields of a jitdump header or record, in this machine's byte order.
#[derive(Default)]
struct Fields(Vec<u8>);

impl Fields {
    fn words(mut self, words: &[u32]) -> Fields {
        self.0.extend(words.iter().flat_map(|word| word.to_ne_bytes()));
        self
    }

    fn longs(mut self, longs: &[u64]) -> Fields {
        self.0.extend(longs.iter().flat_map(|long| long.to_ne_bytes()));
        self
    }

    fn bytes(mut self, bytes: &[u8]) -> Fields {
        self.0.extend(bytes);
        self
    }

    fn name(self, name: &str) -> Fields {
        self.bytes(printable(name).as_bytes()).bytes(&[0])
    }

    fn record(self, kind: u32, Fields(body): Fields) -> Fields {
        self.words(&[kind, 16 + body.len() as u32]).longs(&[timestamp()]).bytes(&body)
    }
}

/// The clock that `perf record -k mono` uses.
fn timestamp() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

fn create_dump(process: u32) -> io::Result<File> {
    const MAGIC: u32 = 0x4a69_5444;
    const VERSION: u32 = 1;
    const HEADER_BYTES: u32 = 40;
    let folder = env::var_os("JITDUMPDIR").map_or_else(env::temp_dir, PathBuf::from);
    let mut file = create_private(&folder.join(format!("jit-{process}.dump")))?;
    let header = Fields::default().words(&[MAGIC, VERSION, HEADER_BYTES, host::ELF_MACHINE, 0, process]);
    file.write_all(&header.longs(&[timestamp(), 0]).0)?;
    // perf finds the file by the event of this mapping, which stays for the life of the process.
    let (access, descriptor) = (libc::PROT_READ | libc::PROT_EXEC, file.as_raw_fd());
    // SAFETY: the system chooses unused addresses.
    let marker = unsafe { libc::mmap(ptr::null_mut(), os::page_size(), access, libc::MAP_PRIVATE, descriptor, 0) };
    if marker == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(file) }
}

pub(super) fn add_to_dump(functions: &[LoadedFunction<'_>], source_file: Option<&str>) -> io::Result<()> {
    const CODE_LOAD: u32 = 0;
    const DEBUG_INFO: u32 = 2;
    // SAFETY: `gettid` has no preconditions.
    let thread = unsafe { libc::gettid() } as u32;
    append(&DUMP, create_dump, |dump| {
        let mut records = Fields::default();
        for &LoadedFunction { name, address, artifact } in functions {
            let lines = artifact.locations.iter().filter_map(|&(offset, location)| Some((offset, location?.index())));
            let start = address as u64;
            if let (Some(file), count @ 1..) = (source_file, lines.clone().count()) {
                let table = lines.fold(Fields::default().longs(&[start, count as u64]), |table, (offset, line)| {
                    table.longs(&[start + u64::from(offset)]).words(&[line as u32, 0]).name(file)
                });
                records = records.record(DEBUG_INFO, table);
            }
            // SAFETY: the function has just been installed there.
            let code = unsafe { std::slice::from_raw_parts(address as *const u8, artifact.code_size as usize) };
            let load = Fields::default().words(&[dump.process, thread]).longs(&[
                start,
                start,
                code.len() as u64,
                dump.functions,
            ]);
            records = records.record(CODE_LOAD, load.name(name).bytes(code));
            dump.functions += 1;
        }
        records.0
    })
}
