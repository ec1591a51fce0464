//! Fixed frames, code without a prologue, and landing pads.

use ir_jit::machine::{CodeOptions, FixedFrame};
use ir_jit::*;

use crate::support::*;

/// Adds the pinned register's value to itself so many times, with all the copies live at once.
fn multiple_under_pressure(f: &mut Builder, times: usize) -> Value {
    let start = f.read_reg(Type::POINTER, PINNED);
    let copies: Vec<_> = (0..times).map(|_| f.opaque(start)).collect();
    copies.into_iter().rev().reduce(|sum, copy| f.add(sum, copy)).unwrap()
}

#[test]
fn a_trace_jumps_into_one_without_a_prologue_that_pops_their_frame() {
    for jit in jits_at_each_level() {
        let saved = jit.target().rules(Convention::C).unwrap().preserved;
        let options = CodeOptions { fixed_frame: Some(FixedFrame { size: 1024, saved }), ..jit.options().code };

        let mut f = Builder::new("second", Signature::of::<Getter>());
        let result = multiple_under_pressure(&mut f, 40);
        f.ret(&[result]);
        let second = jit.compile_with_options(f, &(), CodeOptions { skip_prologue: true, ..options }).unwrap();

        let mut f = Builder::new("first", Signature::of::<Getter>());
        let (tripled, next) = (multiple_under_pressure(&mut f, 3), f.module().declare("second"));
        f.write_reg(PINNED, tripled);
        let next = f.address_of(next);
        f.leave(next, &[]);
        let first = jit.compile_with_options(f, &[("second", Import::from(&second))], options).unwrap();
        assert_eq!(call_with_pinned(&jit, &first, 7), 7 * 3 * 40);
    }
}

#[test]
fn entries_and_labels_get_landing_pads_on_request() {
    const PAD: [u8; 4] = cfg_select! {
        target_arch = "x86_64" => [0xf3, 0x0f, 0x1e, 0xfa],
        target_arch = "x86" => [0xf3, 0x0f, 0x1e, 0xfb],
        _ => 0xd503_24df_u32.to_le_bytes(),
    };
    for (level, landing_pads) in [(Level::O0, true), (Level::O2, true), (Level::O2, false)] {
        // Returns the address of the label that it has jumped to, or 0 from its extra entry point.
        let mut f = Builder::new("jumper", Signature::of::<Getter>());
        let (entry, landing) = (f.entry_point(1), f.block());
        let label = f.label(landing);
        let (address, zero) = (f.address_of(label), f.constant(Type::POINTER, 0));
        let hidden = f.opaque(address);
        f.indirect_jump(hidden);
        for (block, result) in [(landing, address), (entry, zero)] {
            f.switch_to(block);
            f.ret(&[result]);
        }
        let [jit, _] = jits_with(Config { options: Options::at(level), ..Config::default() });
        let code = jit.compile_with_options(f, &(), CodeOptions { landing_pads, ..jit.options().code }).unwrap();
        let label = unsafe { code.typed::<Getter>().unwrap().call() } as *const u8;
        for place in [code.address(), code.entry(1).unwrap().address(), label] {
            let bytes = &code.bytes()[place.addr() - code.address().addr()..];
            assert_eq!(bytes.starts_with(&PAD), landing_pads, "{level:?}");
        }
    }
}
