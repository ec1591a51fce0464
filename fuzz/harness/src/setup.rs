//! The choices that are made about compiling a program.

use std::fmt;

use ir_compile::{AllocatorKind, Level, Options, Passes};
use ir_core::machine::{CodeOptions, Reg, RegSet};
use ir_jit::{Config, Features, host_features};

/// Options and CPU features, packed into a number so that a command line can repeat them. Every number is valid,
/// and the numbers 0 to 3 are the plain levels.
#[derive(Clone, Copy, Debug)]
pub struct Setup(pub u64);

/// How code gets from the compiler to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loading {
    Direct,
    /// Each function is compiled at its first call.
    Lazy,
    /// Through the bytes of the code cache.
    Saved,
}

impl Setup {
    /// The setup that the first bytes stand for, and the others.
    pub(crate) fn take(bytes: &[u8]) -> (Setup, &[u8]) {
        let (number, rest) = bytes.split_first_chunk().unwrap_or((&[0; 8], bytes));
        (Setup(u64::from_le_bytes(*number)), rest)
    }

    fn field(self, first_bit: u32, bits: u32) -> usize {
        (self.0 >> first_bit) as usize & ((1 << bits) - 1)
    }

    /// The options of the compiler.
    pub fn options(self) -> Options {
        // The upper half has a bit for each of the first 32 passes, and the later ones share with those.
        let switched = self.0 >> 32 | self.0 & !u64::from(u32::MAX);
        let disabled = if self.field(2, 2) == 3 { switched } else { 0 };
        let enabled = if self.field(2, 2) == 2 && self.field(4, 1) == 1 { switched } else { 0 };
        Options {
            level: Level::ALL[self.field(0, 2)],
            enabled: Passes::from_bits_truncate(enabled),
            disabled: Passes::from_bits_truncate(disabled),
            inline: [None, None, Some(false), Some(true)][self.field(5, 2)],
            allocator: self.field(7, 3).checked_sub(4).and_then(|i| AllocatorKind::ALL.get(i).copied()),
            code: CodeOptions {
                frame_pointer: self.field(10, 3) == 7,
                patchable_calls: self.field(10, 3) >= 5,
                landing_pads: self.field(13, 3) == 7,
                ..CodeOptions::default()
            },
            ..Options::default()
        }
    }

    /// The same setup at -O0, without any choice that would select the pipeline.
    pub fn for_baseline(self) -> Setup {
        const LEVEL_AND_PASSES: u64 = 0xf;
        const ALLOCATOR: u64 = 7 << 7;
        Setup(self.0 & !(LEVEL_AND_PASSES | ALLOCATOR))
    }

    /// The same setup at -O2 or -O3, with the passes of its level.
    pub(crate) fn optimizing(self) -> Setup {
        Setup(self.0 & !0xc | 2)
    }

    pub(crate) fn loading(self) -> Loading {
        match self.field(13, 3) {
            5 => Loading::Saved,
            6 => Loading::Lazy,
            _ => Loading::Direct,
        }
    }

    /// Which of a target's feature bits are used: all, none, or some.
    pub fn feature_mask(self) -> u32 {
        [u32::MAX, u32::MAX, 0, self.field(18, 14) as u32][self.field(16, 2)]
    }

    /// A JIT for this processor, or for a lesser one.
    pub fn config(self) -> Config {
        let features = host_features() & Features::from_bits_truncate(self.feature_mask());
        // An emulator takes longer to reserve the usual limits than to run a program.
        let (code_limit, data_limit) = (16 << 20, 16 << 20);
        Config { options: self.options(), features, code_limit, data_limit, frame_tables: true, ..Config::default() }
    }

    /// A few registers of each file.
    pub fn few_registers(self) -> RegSet {
        let mut random = fastrand::Rng::with_seed(self.0);
        // An indirect call needs one that takes no argument. Number 4 is the stack pointer on x86.
        let (count, spare) = if cfg!(target_arch = "x86") {
            (8, 0)
        } else if cfg!(target_arch = "x86_64") {
            (16, 10)
        } else if cfg!(target_arch = "riscv64") {
            (32, 28)
        } else {
            (29, 15)
        };
        let first = if cfg!(target_arch = "riscv64") { 9 } else { 0 };
        let ints = random
            .choose_multiple((first..count).filter(|&number| number != spare && number != 4), 5 + self.field(32, 1));
        let ints = ints.into_iter().chain([spare]).map(Reg::int);
        ints.chain(random.choose_multiple(0..8, 3 + self.field(34, 1)).into_iter().map(Reg::float)).collect()
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Config { options, features, .. } = self.config();
        let passes: Vec<&str> = options.passes().names().collect();
        write!(f, "{:?}, passes [{}], {features:?}", options.level, passes.join(" "))?;
        options.allocator.iter().try_for_each(|allocator| write!(f, ", allocator {}", allocator.name()))?;
        options.inline.iter().try_for_each(|inline| write!(f, ", inlining {inline}"))?;
        write!(f, ", frame pointer {}, loading {:?}", options.code.frame_pointer, self.loading())
    }
}
