//! The code between an exit and its side trace.
//!
//! A bridge is compiled like any function, but into the frame that the exit leaves behind. It picks the state up
//! where it lies and tail-calls the side trace, which pops the frame. So a side trace is an ordinary function.

use ir_core::machine::{CodeOptions, ExitValue, FixedFrame, Reg, RegClass};
use ir_core::{Builder, InlineCode, Signature, Type, Value};

use super::Site;
use crate::frame::FrameShape;
use crate::{Code, Error, Import, Jit, host};

pub(super) fn compile(jit: &Jit, site: &Site, signature: Signature, side_trace: Import) -> Result<Code, Error> {
    let refuse = |expected| Err(Error::WrongKind { name: "the exit".into(), expected });
    let count = |class| signature.params.iter().filter(|param| RegClass::of(param.ty) == class).count();
    // With more, the bridge could spill over state that it has not read yet.
    if count(RegClass::Int) > host::INT_ARGUMENTS || count(RegClass::Float) > host::FLOAT_ARGUMENTS {
        return refuse("one whose state fits the argument registers, as a side trace needs");
    }
    if site.frame.base != host::STACK_POINTER && jit.options().code.fixed_frame.is_none() {
        return refuse("in a fixed frame or one without a frame pointer, as a side trace needs");
    }

    let mut f = Builder::new("bridge", Signature { params: Default::default(), ..signature.clone() });
    let state = pick_up(&mut f, &site.exit.state);
    let callee = f.module().declare_function("side trace", &signature);
    f.tail_call(callee, &state);

    let as_found = FixedFrame { size: site.frame.size, saved: site.frame.saved.iter().map(|&(reg, _)| reg).collect() };
    let code = jit.options().code;
    let options = if site.frame == FrameShape::at_entry() {
        CodeOptions { fixed_frame: None, skip_prologue: false, ..code }
    } else {
        CodeOptions { fixed_frame: code.fixed_frame.or(Some(as_found)), skip_prologue: true, ..code }
    };
    jit.compile_with_options(f, &[("side trace", side_trace)], options)
}

fn pick_up(f: &mut Builder, state: &[(Type, ExitValue)]) -> Vec<Value> {
    // One piece of code without instructions defines all the registers at once, before any can be overwritten.
    let mut outputs: Vec<(Type, Reg)> = Vec::new();
    for &(_, place) in state {
        if let ExitValue::Reg(reg) = place
            && !outputs.iter().any(|&(_, known)| known == reg)
        {
            outputs.push((if reg.class() == RegClass::Int { Type::POINTER } else { Type::F64 }, reg));
        }
    }
    let in_registers = f.inline_code(InlineCode { outputs: outputs.clone(), ..InlineCode::default() }, &[]);

    let value = |&(ty, place): &(Type, ExitValue)| match place {
        ExitValue::Constant(bits) => f.constant_bits(ty, bits.into()),
        ExitValue::Memory { base, offset } => {
            let base = f.read_reg(Type::POINTER, base);
            f.load(ty, base, offset)
        }
        ExitValue::Reg(reg) => {
            let position = outputs.iter().position(|&(_, known)| known == reg).expect("it was added above");
            let whole = in_registers.as_slice().get(position).copied().unwrap_or(Value::NONE);
            narrow(f, whole, ty)
        }
    };
    state.iter().map(value).collect()
}

/// The low bits of a whole register, as a `ty`.
fn narrow(f: &mut Builder, whole: Value, ty: Type) -> Value {
    match ty {
        _ if ty == f.type_of(whole) => whole,
        Type::F32 => {
            let bits = f.bitcast(Type::I64, whole);
            let low = f.trunc(Type::I32, bits);
            f.bitcast(ty, low)
        }
        _ => f.trunc(ty, whole),
    }
}
