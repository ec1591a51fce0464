//! The assembly text that keeps the upper halves of AVX's registers while a stub is in Rust, whose libraries clear them.
//!
//! Each macro takes the stack pointer's name and the registers' numbers, and uses the operands `has_avx` and
//! `upper_halves`.

macro_rules! save {
    ($stack:literal, $numbers:literal) => {
        concat!(
            ".if {has_avx}\n",
            concat!(".irp n, ", $numbers, "\n"),
            concat!("vextractf128 [", $stack, " + {upper_halves} + 16 * \\n], ymm\\n, 1\n"),
            ".endr\n",
            "vzeroupper\n",
            ".endif",
        )
    };
}

/// The lower halves must be loaded afterwards. Zeros are not inserted, since that would slow down SSE code.
macro_rules! restore {
    ($stack:literal, $numbers:literal) => {
        concat!(
            ".if {has_avx}\n",
            "vzeroall\n",
            concat!(".irp n, ", $numbers, "\n"),
            concat!("vorps xmm0, xmm0, [", $stack, " + {upper_halves} + 16 * \\n]\n"),
            ".endr\n",
            "vptest xmm0, xmm0\n",
            "jz 2f\n",
            concat!(".irp n, ", $numbers, "\n"),
            concat!("vinsertf128 ymm\\n, ymm\\n, [", $stack, " + {upper_halves} + 16 * \\n], 1\n"),
            ".endr\n",
            "2:\n",
            ".endif",
        )
    };
}

pub(super) use {restore, save};
