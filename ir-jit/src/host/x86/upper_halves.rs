//! The assembly text that keeps the upper halves of AVX's registers while a stub is in Rust, whose libraries clear them.
//!
//! Each macro takes the stack pointer's name and the registers' numbers, and uses the operands `has_avx` and
//! `upper_halves`.

/// Repeats an instruction for each register `n`. Its saved half is the operand between `before` and `after`.
macro_rules! for_each {
    ($stack:literal, $numbers:literal, $before:literal, $after:literal) => {
        concat!(".irp n, ", $numbers, "\n", $before, "[", $stack, " + {upper_halves} + 16 * \\n]", $after, "\n.endr\n")
    };
}

macro_rules! save {
    ($stack:literal, $numbers:literal) => {
        concat!(
            ".if {has_avx}\n",
            upper_halves::for_each!($stack, $numbers, "vextractf128 ", ", ymm\\n, 1"),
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
            upper_halves::for_each!($stack, $numbers, "vorps xmm0, xmm0, ", ""),
            "vptest xmm0, xmm0\n",
            "jz 2f\n",
            upper_halves::for_each!($stack, $numbers, "vinsertf128 ymm\\n, ymm\\n, ", ", 1"),
            "2:\n",
            ".endif",
        )
    };
}

pub(super) use {for_each, restore, save};
