//! Guards that hand their state to the host, and side traces.

use std::sync::{Arc, Mutex};

use ir_jit::*;

use crate::support::*;

extern "C" fn identity(x: i64) -> i64 {
    x
}

/// A value of a type that depends on `x` and `index`.
fn derived(f: &mut Builder, ty: Type, index: usize) -> Value {
    let number = f.add(f.param(0), index);
    match ty {
        Type::I64 => number,
        Type::F32 | Type::F64 => f.sint_to_float(ty, number),
        _ => f.trunc(ty, number),
    }
}

fn derived_bits(ty: Type, number: i64) -> u64 {
    match ty {
        Type::F32 => (number as f32).to_bits().into(),
        Type::F64 => (number as f64).to_bits(),
        _ => number as u64 & ty.mask() as u64,
    }
}

/// Returns 0 for a positive `x`, and otherwise exits from location 7 with a value of each type and a constant. A
/// call comes between, which drives the values into preserved registers and spill slots.
fn guarded(types: &[Type]) -> Function {
    let mut f = Builder::new("guarded", Signature::of::<Unary>());
    let mut state: Vec<_> = types.iter().enumerate().map(|(index, &ty)| derived(&mut f, ty, index)).collect();
    state.iter_mut().for_each(|value| *value = f.opaque(*value));
    state.push(f.constant(Type::I32, -5));
    let x = f.call_host(identity as Unary, &[f.param(0)]).as_slice()[0];
    let handler = f.module().declare("exit");
    let (is_positive, target) = (f.icmp(IntCond::Sgt, x, 0), f.address_of(handler));
    f.set_location(Some(SourceLoc::from_u32(7)));
    f.guard(is_positive, target, GuardExit::Jump, &state);
    let zero = f.constant(Type::I64, 0);
    f.ret(&[zero]);
    f.finish().unwrap()
}

/// Compiles a function whose exits return 99, and are kept.
fn compile_recording(jit: &Jit, function: Function) -> (Code, Arc<Mutex<Vec<Exit>>>) {
    let taken = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::downgrade(&taken);
    let handler = Import::exit_handler(move |exit| {
        record.upgrade().unwrap().lock().unwrap().push(exit.clone());
        99
    });
    (jit.compile_with(function, &[("exit", handler)]).unwrap(), taken)
}

/// Calls `callee(x)` with many values live, and returns the result plus their sum, less what that sum should be.
fn call_under_pressure(jit: &Jit, callee: &Code, x: i64) -> i64 {
    let mut f = Builder::new("caller", Signature::of::<Unary>());
    let live: Vec<_> = (0..12).map(|index| derived(&mut f, Type::I64, index)).collect();
    let live: Vec<_> = live.into_iter().map(|value| f.opaque(value)).collect();
    let symbol = f.module().declare_function("callee", callee.signature());
    let result = f.call(symbol, &[f.param(0)]).as_slice()[0];
    let sum = live.into_iter().fold(result, |sum, value| f.add(sum, value));
    f.ret(&[sum]);
    let caller = jit.compile_with(f.finish().unwrap(), &[("callee", Import::from(callee))]).unwrap();
    let sum = unsafe { caller.typed::<Unary>().unwrap().call(x) };
    sum - (12 * x + 66)
}

#[test]
fn an_exit_hands_over_values_from_registers_slots_and_constants() {
    use Type::*;
    for (jit, count) in jits_at_each_level().flat_map(|jit| [0, 3, 7, 40].map(|count| (jit.clone(), count))) {
        let types: Vec<_> = [I64, F64, I8, I32, F32, Bool, I16].into_iter().cycle().take(count).collect();
        let (code, taken) = compile_recording(&jit, guarded(&types));
        assert_eq!([1, -1000].map(|x| call_under_pressure(&jit, &code, x)), [0, 99]);

        let expected = (-1000..).zip(types).map(|(number, ty)| derived_bits(ty, number)).chain([0xffff_fffb]);
        let [exit] = &taken.lock().unwrap()[..] else { panic!("one exit is taken") };
        assert_eq!(exit.values(), expected.collect::<Vec<_>>());
        assert_eq!(exit.location(), Some(SourceLoc::from_u32(7)));
    }
}

#[test]
fn each_float_guard_exits_for_nan_with_a_float_result() {
    type Float = extern "C" fn(f64) -> f64;
    for jit in jits_at_each_level() {
        let mut f = Builder::new("guarded", Signature::of::<Float>());
        let handler = f.module().declare("exit");
        let target = f.address_of(handler);
        for (location, cond) in [(1, FloatCond::Ne), (2, FloatCond::Eq)] {
            let holds = f.fcmp(cond, f.param(0), f64::from(location));
            f.set_location(Some(SourceLoc::from_u32(location)));
            f.guard(holds, target, GuardExit::Jump, &[]);
        }
        f.ret(&[f.param(0)]);
        let handler = Import::exit_handler(|exit| (-f64::from(exit.location().unwrap().as_u32())).to_bits());
        let code = jit.compile_with(f.finish().unwrap(), &[("exit", handler)]).unwrap().typed::<Float>().unwrap();
        assert_eq!([1.0, 2.0, 3.0, f64::NAN].map(|x| unsafe { code.call(x) }), [-1.0, 2.0, -2.0, -2.0]);
    }
}

#[test]
fn a_side_trace_takes_over_an_exit_and_gives_it_back() {
    use Type::*;
    for jit in jits_at_each_level() {
        let (code, taken) = compile_recording(&jit, guarded(&[I64, F64, I8, F32, I64, I32, I64]));
        assert_eq!(call_under_pressure(&jit, &code, -20), 99);
        let exit = taken.lock().unwrap().pop().unwrap();

        // The side trace weighs each value by its position.
        let mut f = Builder::new("side", exit.side_trace_signature());
        let mut sum = f.constant(I64, 0);
        for position in 0..exit.values().len() {
            let value = match f.type_of(f.param(position)) {
                I64 => f.param(position),
                F32 | F64 => f.float_to_sint(I64, f.param(position)),
                _ => f.sext(I64, f.param(position)),
            };
            let weighed = f.mul(value, position + 1);
            sum = f.add(sum, weighed);
        }
        f.ret(&[sum]);
        exit.link(&jit, &jit.compile(f.finish().unwrap()).unwrap()).unwrap();
        let expected: i64 = (-30..-23).chain([-5]).zip(1..).map(|(value, weight)| value * weight).sum();
        assert_eq!([-30, 1].map(|x| call_under_pressure(&jit, &code, x)), [expected, 0]);
        assert!(taken.lock().unwrap().is_empty());

        assert!(matches!(exit.link(&jit, &code), Err(Error::WrongSignature { .. })));
        exit.unlink();
        assert_eq!(call_under_pressure(&jit, &code, -20), 99);
        drop((exit, code, taken));
        assert_eq!(jit.memory_use(), MemoryUse { code: 0, data: 0 });
    }
}

#[test]
fn a_side_trace_can_leave_a_function_that_makes_no_calls() {
    for (jit, pressure) in jits_at_each_level().flat_map(|jit| (0..18).map(move |pressure| (jit.clone(), pressure))) {
        let mut f = Builder::new("leaf", Signature::of::<Unary>());
        let handler = f.module().declare("exit");
        let (is_positive, target, tripled) =
            (f.icmp(IntCond::Sgt, f.param(0), 0), f.address_of(handler), f.mul(f.param(0), 3));
        let live: Vec<_> = (0..pressure).map(|_| f.opaque(f.param(0))).collect();
        f.guard(is_positive, target, GuardExit::Jump, &[tripled]);
        let same = live.into_iter().fold(f.param(0), |all, value| f.and(all, value));
        f.ret(&[same]);
        let (code, taken) = compile_recording(&jit, f.finish().unwrap());
        assert_eq!(call_under_pressure(&jit, &code, -1), 99);
        taken.lock().unwrap()[0].link(&jit, &compile_adder(&jit, 100)).unwrap();
        assert_eq!([-1, 1].map(|x| call_under_pressure(&jit, &code, x)), [97, 1]);
    }
}

#[test]
fn a_handler_cannot_be_called_or_be_the_target_of_a_stub() {
    let (jit, handler) = (jit(), Import::exit_handler(|_| 0));
    assert!(matches!(jit.compile_with(doubler("exit"), &[("exit", handler.clone())]), Err(Error::MisusedHandler)));
    assert!(matches!(jit.stub(handler), Err(Error::MisusedHandler)));
}
