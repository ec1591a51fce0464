//! If-conversion: a branch whose two sides only compute a few values becomes straight code and `Select`s.
//!
//! A branch with nothing on either side goes the same way. Linear.

use ir_core::{Block, Body, Destination, Draft, EntityVec, Node, Op, OpClass, Type, Value};

use super::is_plain_join;

/// The most instructions that replace a branch: those of both sides, and the selections.
const MAX_COST: usize = 6;
const SELECT_COST: usize = 2;
/// A branch that the input calls this lopsided, in percent, is predicted well enough.
const PREDICTABLE: u32 = 85;

/// Converts the branch that ends `head`, if that pays.
#[inline]
pub fn convert(draft: &mut Draft, head: Block, is_threaded: &EntityVec<Block, bool>) {
    let body = draft.body();
    let branch = body[body.terminator(head)];
    let (Op::Branch, &[yes, no]) = (branch.op, body.successors(head)) else { return };
    let (&[join], &[other]) = (body.successors(yes), body.successors(no)) else { return };
    if join != other || !is_plain_join(body, join) || is_threaded[head] || is_threaded[join] {
        return;
    }
    let positions = [yes, no].map(|side| body.edge_position(side, join));
    let Some(cost) = cost(body, [yes, no], join, positions) else { return };
    let is_predictable =
        branch.probability().percent().is_some_and(|percent| percent.max(100 - percent) >= PREDICTABLE);
    if cost > MAX_COST || (cost > 0 && is_predictable) {
        return;
    }

    for phi in (body.node_span(join).start..).map(Value::from_u32).take(body.phis(join).count()) {
        let [if_true, if_false] = inputs(draft.body(), phi, positions);
        if if_true != if_false {
            let select = draft.push(Node::new(Op::Select, draft.body().ty(phi), &[branch.a(), if_true, if_false]));
            draft.set_phi_operand(phi, positions[1] as u32, select);
        }
    }
    draft.insert_on(draft.edge(no, 0));
    draft.redirect(draft.edge(yes, 0), Destination { block: no, position: 0 });
    draft.decide(head, 0);
}

fn inputs(body: &Body, phi: Value, positions: [usize; 2]) -> [Value; 2] {
    positions.map(|position| body.operands(&body[phi])[position])
}

/// What the straight code costs, if both sides can run regardless of the condition.
fn cost(body: &Body, sides: [Block; 2], join: Block, positions: [usize; 2]) -> Option<usize> {
    let mut cost = 0;
    for value in sides.into_iter().flat_map(|side| body.values(side)) {
        let node = &body[value];
        cost += match (node.op, node.op.class()) {
            (_, OpClass::Leaf) | (Op::Jump | Op::Trunc, _) => 0,
            (Op::Mul | Op::Select, _) => 2,
            (_, OpClass::Pure) if fits_a_register(node.ty) && node.op.arity() > Some(0) => 1,
            _ => return None,
        };
        if cost > MAX_COST {
            return None;
        }
    }
    for phi in body.phis(join) {
        let [if_true, if_false] = inputs(body, phi, positions);
        if if_true != if_false {
            cost += fits_a_register(body.ty(phi)).then_some(SELECT_COST)?;
        }
    }
    Some(cost)
}

fn fits_a_register(ty: Type) -> bool {
    ty.is_int_or_bool() && ty.bits() <= 64
}
