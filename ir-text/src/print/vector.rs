//! Prints the pure nodes that take or yield a vector.

use ir_core::{Node, Op, Value, Vector};

use super::function::FunctionPrinter;
use super::listing::{LineId, Operand};
use super::spelling;
use crate::syntax::{Opcode, TextType};

impl FunctionPrinter<'_> {
    /// Looks for an opcode and signs that read back as the node, trying first those that need no cast.
    pub(super) fn vector_operation(&mut self, value: Value, node: &Node) -> LineId {
        let has_lane = matches!(node.op, Op::ExtractLane | Op::InsertLane);
        let bare = node.map_operands(|_| Value::default());
        let bare = if has_lane || node.op.has_no_wrap() { Node::new(node.op, node.ty, &[]) } else { bare };
        let both_signs = |ty: TextType| [ty, TextType::new(ty.ty, !ty.is_signed)];
        let (results, firsts) = (both_signs(self.signs.of_value(value)), both_signs(self.type_of(node.a())));
        let mut spellings = results.into_iter().flat_map(|result| firsts.map(|first| (result, first)));
        let spelling = spellings.find_map(|(result, first)| {
            let opcode = Opcode::ALL.iter().find(|opcode| opcode.on_vectors(result, first) == Some(bare))?;
            Some((*opcode, result, first))
        });
        let (opcode, result, first) = spelling.expect("every vector operation has an opcode");

        let mut operands = vec![self.exactly(node.a(), first)];
        for &operand in &self.body.operands(node)[1..] {
            let is_like_first = self.body.ty(operand) == first.ty && self.body[operand].op.is_leaf();
            operands.push(if is_like_first { self.exactly(operand, first) } else { self.as_it_is(operand) });
        }
        operands.extend(has_lane.then(|| Operand::number(node.lane())));
        if node.op.class() == ir_core::OpClass::Partial {
            operands.push(Operand::Control(self.barrier));
        }
        self.add(opcode, result, operands)
    }

    pub(super) fn vector_constant(&mut self, ty: TextType, bits: Vector) -> LineId {
        let lane = TextType::new(ty.ty.lane(), ty.is_signed);
        let lanes: Vec<String> = bits.lanes(ty.ty).map(|bits| spelling::literal(lane, bits)).collect();
        self.listing.constant(ty, format!("{{{}}}", lanes.join(", ")))
    }
}
