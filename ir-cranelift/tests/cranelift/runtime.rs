//! Exceptions, stack maps, tail calls and the stack itself.

use cranelift_codegen::ir::{ExceptionTag, TrapCode};
use ir_cranelift::{Caller, throw};

use crate::support::*;

extern "C" fn throw_unless_zero(caller: &mut Caller, tag: usize, payload: usize, _: usize) -> usize {
    if tag != 0 {
        throw(caller, ExceptionTag::from_u32(tag as u32), [payload, 1000 * tag]).unwrap();
    }
    payload
}

#[test]
fn an_exception_goes_to_the_innermost_handler_of_its_tag() {
    for mut module in modules_with(&[], |builder| _ = builder.helper("throw", throw_unless_zero)) {
        load(
            &mut module,
            "
            function %inner(i64, i64) -> i64 tail {
                sig0 = (i64, i64) -> i64 tail
                fn0 = %throw sig0
            block0(v0: i64, v1: i64):
                try_call fn0(v0, v1), sig0, block1(ret0), [tag1: block2(exn0, exn1), tag2: block1(v0)]
            block1(v2: i64):
                return v2
            block2(v3: i64, v4: i64):
                v5 = iadd v3, v4
                return v5
            }",
        );
        load(
            &mut module,
            "
            function %outer(i64, i64) -> i64 {
                sig0 = (i64, i64) -> i64 tail
                fn0 = %inner sig0
            block0(v0: i64, v1: i64):
                v2 = func_addr.i64 fn0
                try_call_indirect v2(v0, v1), sig0, block1(ret0), [default: block2(exn1), tag3: block1(exn0)]
            block1(v3: i64):
                return v3
            block2(v4: i64):
                v5 = ineg v4
                return v5
            }",
        );
        assert_eq!([0, 1, 2, 3, 4].map(|tag| call(&module, "outer", tag, 7).unwrap()), [7, 1007, 2, 7, -4000]);
    }
}

extern "C" fn collect(caller: &mut Caller, throws: usize, _: usize, _: usize) -> usize {
    unsafe {
        caller.walk_references(|_, references| {
            references.words.iter_mut().for_each(|reference| *reference += 100);
            references.narrow.iter_mut().for_each(|reference| *reference += 1000);
        });
    }
    throw_unless_zero(caller, throws, 0, 0)
}

#[test]
fn a_collector_changes_the_entries_of_stack_maps_also_for_a_handler() {
    for mut module in modules_with(&[], |builder| _ = builder.helper("collect", collect)) {
        load(
            &mut module,
            "
            function %f(i64, i64) -> i64 {
                ss0 = explicit_slot 16
                sig0 = (i64) tail
                fn0 = %collect sig0
            block0(v0: i64, v1: i64):
                v2 = stack_addr.i64 ss0
                store v0, v2
                istore32 v0, v2+8
                v3 = iconst.i64 0
                call fn0(v3), stack_map=[i64 @ ss0+0]
                try_call fn0(v1), sig0, block1, [default: block1], stack_map=[i32 @ ss0+8, i64 @ ss0+0]
            block1:
                v4 = load.i64 v2
                v5 = uload32 v2+8
                v6 = iadd v4, v5
                return v6
            }",
        );
        assert_eq!([0, 1].map(|throws| call(&module, "f", 1, throws)), [Ok(1202); 2]);
    }
}

#[test]
fn tail_calls_do_not_grow_the_stack() {
    for mut module in modules() {
        load(&mut module, "
            function %few(i64) -> i64 tail {
                fn0 = %many(i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64) -> i64 tail
            block0(v0: i64):
                return_call fn0(v0, v0, v0, v0, v0, v0, v0, v0, v0, v0, v0, v0, v0, v0)
            }
            function %many(i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64) -> i64 tail {
                fn0 = %few(i64) -> i64 tail
            block0(v0: i64, v1: i64, v2: i64, v3: i64, v4: i64, v5: i64, v6: i64, v7: i64, v8: i64, v9: i64, v10: i64, v11: i64, v12: i64, v13: i64):
                v20 = iconst.i64 -1
                v21 = iadd v13, v20
                brif v21, block1, block2
            block1:
                v22 = func_addr.i64 fn0
                return_call_indirect sig0, v22(v21)
            block2:
                return v12
            }
            function %f(i64) -> i64 {
                fn0 = %few(i64) -> i64 tail
            block0(v0: i64):
                v1 = call fn0(v0)
                return v1
            }");
        assert_eq!(call(&module, "f", 1_000_000, 0), Ok(1));
    }
}

#[test]
fn runaway_recursion_meets_the_stack_limit() {
    for mut module in modules() {
        load(
            &mut module,
            "
            function %f(i64 vmctx) -> i64 {
                gv0 = vmctx
                gv1 = load.i64 notrap aligned gv0+8
                stack_limit = gv1
                fn0 = %f(i64 vmctx) -> i64
            block0(v0: i64):
                v1 = call fn0(v0)
                return v1
            }",
        );
        let context = [0, std::ptr::from_ref(&module).addr() - (64 << 10)];
        assert_eq!(call(&module, "f", context.as_ptr() as i64, 0), Err(TrapCode::STACK_OVERFLOW));
    }
}

#[test]
fn the_return_address_lies_in_the_caller() {
    for mut module in modules_with(&[("preserve_frame_pointers", "true")], |_| {}) {
        load(
            &mut module,
            "
            function %inner() -> i64 {
            block0:
                v0 = get_return_address.i64
                return v0
            }
            function %outer() -> i64 {
                fn0 = %inner() -> i64
            block0:
                v0 = call fn0()
                return v0
            }",
        );
        let distance = call(&module, "outer", 0, 0).unwrap() as usize - address(&module, "outer").addr();
        assert!(distance < 64, "{distance}");
    }
}

#[test]
#[cfg_attr(target_arch = "riscv64", ignore = "`get_frame_pointer` is refused there")]
fn frame_pointers_form_a_chain() {
    for mut module in modules_with(&[("preserve_frame_pointers", "true")], |_| {}) {
        load(
            &mut module,
            "
            function %inner() -> i64 {
            block0:
                v0 = get_frame_pointer.i64
                v1 = load.i64 v0
                return v1
            }
            function %outer() -> i64 {
                fn0 = %inner() -> i64
            block0:
                v0 = call fn0()
                v1 = get_frame_pointer.i64
                v2 = isub v0, v1
                return v2
            }",
        );
        assert_eq!(call(&module, "outer", 0, 0), Ok(0));
    }
}
