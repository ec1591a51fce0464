//! The verifier names the node and the rule.

use ir_core::{Body, Emitter, Module, Node, Op, Signature, Type, Value, Verifier};

/// The verifier's message for a function of one `I32` whose entry block is written by `write`.
fn message(write: impl FnOnce(&mut Emitter, Value)) -> String {
    let (mut module, mut out, mut body) = (Module::default(), Emitter::default(), Body::default());
    out.begin(module.intern(&Signature::new([Type::I32], [])));
    let param = out.push(Node::new(Op::Param, Type::I32, &[]));
    write(&mut out, param);
    out.terminate(Node::new(Op::Unreachable, Type::Void, &[]), []);
    out.finish(&mut body).and_then(|()| Verifier::default().verify(&module, &body)).unwrap_err().to_string()
}

#[test]
fn ill_typed_nodes() {
    let pushing = |op, ty| message(|out, x| _ = out.push(Node::new(op, ty, &[x, x])));
    assert_eq!(pushing(Op::Add, Type::I64), "v1 (add): operand 1 must be i64, not i32");
    assert_eq!(pushing(Op::FCmp, Type::Bool), "v1 (fcmp): operand 1 must be a float, not i32");
    assert_eq!(pushing(Op::SAddOverflow, Type::I32), "v1 (sadd_overflow): the result must be bool, not i32");
    assert_eq!(pushing(Op::SlotAddr, Type::POINTER), "v1 (slot_addr): it names a slot that does not exist here");
}

#[test]
fn misplaced_nodes() {
    let own_operand = message(|out, _| _ = out.push(Node::new(Op::Neg, Type::I32, &[Value::from_u32(1)])));
    assert_eq!(own_operand, "v1 (neg): its operand v1 is not computed on every path that leads here");
    assert_eq!(message(|out, _| _ = out.phi(Type::I32)), "v1 (phi): phis start their block, which cannot be the entry");
    assert_eq!(
        message(|out, _| _ = out.push(Node::new(Op::Jump, Type::Void, &[]))),
        "v1 (jump): it must end its block"
    );
    let stray_result = message(|out, x| _ = out.push(Node::new(Op::Result, Type::I32, &[x]).with_index(1)));
    assert_eq!(stray_result, "v1 (result): it is not the next result of its operand");
}

#[test]
fn a_phi_needs_a_value_for_each_edge() {
    let missing_input = message(|out, _| {
        let next = out.block();
        out.jump(next);
        out.start(next);
        let phi = out.phi(Type::I32);
        out.set_phi_inputs(phi, []);
    });
    assert_eq!(missing_input, "v2 (phi): a phi has one operand for each predecessor");
}
