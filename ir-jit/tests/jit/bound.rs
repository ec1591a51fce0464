//! Variables that are bound to slots of a virtual machine's frame.

use ir_jit::machine::{CodeOptions, FixedFrame, RegSet};
use ir_jit::*;

use crate::support::*;

const VARIABLES: usize = 40;
const ROUNDS: usize = 3;

fn offset(slot: usize) -> i32 {
    (slot * size_of::<usize>()) as i32
}

/// In each round every variable gains the next one. The first slot counts the rounds, and is returned.
fn rotation(is_bound: bool) -> Builder {
    let mut f = Builder::new("rotation", Signature::of::<Getter>());
    let mut variables = Vec::new();
    for slot in 0..VARIABLES {
        let bound = f.bound_variable(Type::POINTER, PINNED, offset(slot));
        f.load_bound(bound);
        let (first, variable) = (f.get(bound), if is_bound { bound } else { f.variable(Type::POINTER) });
        f.set(variable, first);
        variables.push((variable, bound));
    }
    let (round, done) = (f.block(), f.block());
    f.jump(round);

    f.switch_to(round);
    for &[(to, _), (from, _)] in variables[1..].array_windows() {
        let (a, b) = (f.get(to), f.get(from));
        let sum = f.add(a, b);
        f.set(to, sum);
    }
    let before = f.get(variables[0].0);
    let after = f.add(before, 1);
    f.set(variables[0].0, after);
    let count = f.get(variables[0].0);
    let has_more = f.icmp(IntCond::Ult, count, ROUNDS);
    f.branch(has_more, round, done);

    f.switch_to(done);
    for &(variable, bound) in &variables {
        let last = f.get(variable);
        f.set(bound, last);
        f.store_bound(bound);
    }
    let count = f.get(variables[0].1);
    f.ret(&[count]);
    f
}

#[test]
fn bound_variables_are_spilled_to_their_slots_and_need_no_frame() {
    let mut expected: [usize; VARIABLES] = std::array::from_fn(|slot| slot * slot);
    let start = expected;
    for _ in 0..ROUNDS {
        (1..VARIABLES - 1).for_each(|slot| expected[slot] += expected[slot + 1]);
        expected[0] += 1;
    }
    // There is room for a return address and a parallel move, and no more.
    let fixed_frame = Some(FixedFrame { size: 32, saved: RegSet::EMPTY });
    for jit in jits_at_each_level() {
        let compile = |f| jit.compile_with_options(f, &(), CodeOptions { fixed_frame, ..jit.options().code });
        let mut frame = start;
        assert_eq!(call_with_pinned(&jit, &compile(rotation(true)).unwrap(), frame.as_mut_ptr() as usize), ROUNDS);
        assert_eq!(frame, expected);
        assert!(compile(rotation(false)).unwrap_err().to_string().contains("does not fit its fixed frame"));
    }
}

#[test]
fn an_old_value_outlives_a_change_of_its_variable_and_of_its_slot() {
    extern "C" fn double(slot: *mut usize) {
        unsafe { *slot *= 2 };
    }
    for jit in jits_at_each_level() {
        let mut f = Builder::new("history", Signature::of::<Getter>());
        let variable = f.bound_variable(Type::POINTER, PINNED, 0);
        f.load_bound(variable);
        let mut history = Vec::new();
        for _ in 0..15 {
            history.push(f.get(variable));
            let frame = f.read_reg(Type::POINTER, PINNED);
            f.sharing_bound(&[variable], |f| f.call_host(double as extern "C" fn(_), &[frame]));
        }
        let sum = history.into_iter().reduce(|sum, value| f.add(sum, value)).unwrap();
        f.ret(&[sum]);
        let mut slot = 1usize;
        let sum = call_with_pinned(&jit, &jit.compile(f).unwrap(), &raw mut slot as usize);
        assert_eq!((sum, slot), (0x7fff, 0x8000));
    }
}

#[test]
fn overlapping_slots_and_unbound_variables_are_misuses() {
    let misuse = |build: fn(&mut Builder)| {
        let mut f = Builder::new("wrong", Signature::default());
        f.bound_variable(Type::F64, PINNED, 8);
        build(&mut f);
        f.ret(&[]);
        f.finish().err().map(|error| error.misuse)
    };
    assert_eq!(misuse(|f| _ = [4, 16].map(|offset| f.bound_variable(Type::I32, PINNED, offset))), None);
    assert!(matches!(misuse(|f| _ = f.bound_variable(Type::I32, PINNED, 12)), Some(Misuse::Bound(_))));
    let unbound = |f: &mut Builder| {
        let variable = f.variable(Type::I32);
        f.load_bound(variable);
    };
    assert!(matches!(misuse(unbound), Some(Misuse::Bound(_))));
}
