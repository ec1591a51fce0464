//! Lists of small cases against gcc's build: the intrinsics of x86 and of AArch64, and the finer points of floats.
//!
//! Each list of intrinsics is also compiled for the other processors and without the extensions, which holds the specialized operations
//! and their expansions on every target against the hardware.

use ir_corpus::CLANG;
use libtest_mimic::Trial;

use super::translate;
use crate::platform::{AARCH64, I686, Platform, RISCV64, X86_64};
use crate::support::{Need, Scratch, in_workspace, stdout, test};

const X86_FEATURES: &[&str] = &["-mavx2", "-mbmi", "-mbmi2", "-maes", "-mpclmul", "-mf16c"];
const AARCH64_FEATURES: &[&str] = &["-maes", "-mcrc"];

pub(super) fn tests() -> Vec<Trial> {
    let needs = [X86_64.needs(), AARCH64.needs(), I686.needs(), RISCV64.needs(), vec![Need::Tool(CLANG)]].concat();
    let x86 = || {
        let flags = [X86_FEATURES, &["-mcx16"]].concat();
        agree("x86.c", X86_64, &flags, &[X86_64, AARCH64]);
        agree("x86.c", X86_64, X86_FEATURES, &[RISCV64]);
        agree("x86.c", I686, X86_FEATURES, &[I686]);
    };
    let aarch64 = || agree("aarch64.c", AARCH64, &["-march=armv8-a+crc+crypto"], &[AARCH64, X86_64]);
    let on_each = |file: &'static str, flags: &'static [&str]| {
        move || [X86_64, AARCH64, I686, RISCV64].into_iter().for_each(|home| agree(file, home, flags, &[home]))
    };
    let strictly = &["-frounding-math", "-ftrapping-math", "-ffp-contract=off", "-fno-math-errno"];
    vec![
        test("import::x86_intrinsics", &needs, x86),
        test("import::aarch64_intrinsics", &needs, aarch64),
        test("import::return_addresses", &needs, return_addresses),
        test("import::float_environment", &needs, on_each("environment.c", strictly)),
        test("import::soft_floats", &needs, on_each("soft_floats.c", &["-ffp-contract=off", "-fno-math-errno"])),
    ]
}

fn return_addresses() {
    let (scratch, source) = (Scratch::new(), in_workspace("ir-cli/tests/cli/import/targets/frames.c"));
    for platform in [X86_64, AARCH64, I686, RISCV64] {
        let text = scratch.path("frames.ll");
        translate(&source, &[&["-O1", "-target", platform.triple], &platform.gcc[1..]].concat(), &text);
        for level in ["-O0", "-O2"] {
            let mut program = platform.link(&scratch, [platform.object(&text, &[level])]);
            assert_eq!(stdout(&mut program), "1 1\n", "on {} at {level}", platform.name);
        }
    }
}

fn agree(file: &str, home: Platform, c_flags: &[&str], platforms: &[Platform]) {
    let (scratch, folder) = (Scratch::new(), in_workspace("ir-cli/tests/cli/import/targets"));
    let (source, driver, text) = (folder.join(file), folder.join("driver.c"), scratch.path("cases.ll"));
    let by_gcc = [source.to_str().unwrap(), driver.to_str().unwrap(), "-O1", "-fno-strict-aliasing", "-latomic", "-lm"];
    let expected = stdout(&mut home.link(&scratch, [&by_gcc, c_flags].concat()));
    assert!(expected.lines().count() > 30, "{expected}");
    translate(
        &source,
        &[&["-O1", "-ffreestanding", "-fno-strict-aliasing", "-target", home.triple], &home.gcc[1..], c_flags].concat(),
        &text,
    );
    for platform in platforms {
        let features = match platform.name {
            "aarch64" => AARCH64_FEATURES,
            "riscv64" => &["-mzba", "-mzbb", "-mzbs"],
            _ => X86_FEATURES,
        };
        for (level, features) in [("-O2", features), ("-O2", &[]), ("-O0", features)] {
            let object = platform.object(&text, &[&[level, "--verify"], features].concat());
            let found = stdout(&mut platform.link(&scratch, [object.as_os_str(), driver.as_os_str(), "-lm".as_ref()]));
            let wrong: Vec<_> = expected.lines().filter(|line| !found.lines().any(|it| it == *line)).collect();
            assert!(wrong.is_empty(), "{file} on {} at {level} with {features:?}: {wrong:#?}", platform.name);
        }
    }
}
