//! The rules that concern where nodes stand: the shape of blocks and edges, dominance, and the limits.

use super::Verifier;
use super::error::{Rule, VerifyError, require};
use crate::{Block, Body, EntityRef, Module, Node, Op, OpClass, Type, Value};

impl Verifier {
    /// Checks a body whose nodes are known to be well typed.
    pub(crate) fn verify_flow(&mut self, module: &Module, body: &Body) -> Result<(), VerifyError> {
        check_limits(body).map_err(VerifyError::in_function)?;
        self.block_of.reset(body.nodes().len(), Block::ENTRY);
        for block in body.blocks() {
            self.block_of.as_mut_slice()[body.node_span(block).range()].fill(block);
            let terminator = body.terminator(block);
            check_edges(body, block).map_err(|rule| VerifyError::at_node(terminator, body[terminator].op, rule))?;
        }
        self.dominators.compute(body);

        let params = &module[body.sig()].params;
        let has_params =
            body.nodes().get(..params.len()).is_some_and(|first| first.iter().all(|node| node.op == Op::Param));
        require(has_params, "the entry block starts with one node for each parameter")
            .map_err(VerifyError::in_function)?;

        for block in body.blocks() {
            for value in body.values(block) {
                let node = &body[value];
                self.check_place(module, body, block, value)
                    .map_err(|rule| VerifyError::at_node(value, node.op, rule))?;
            }
        }
        Ok(())
    }

    /// The dominators of the body that was checked last.
    pub(crate) fn dominators_mut(&mut self) -> &mut crate::analysis::Dominators {
        &mut self.dominators
    }

    #[inline]
    fn check_place(&self, module: &Module, body: &Body, block: Block, value: Value) -> Result<(), Rule> {
        let node = &body[value];
        let start = body.node_span(block).start;
        match node.op {
            Op::Phi => return self.check_phi(body, block, value),
            Op::Param => {
                let param = module[body.sig()].params.get(value.index()).filter(|_| node.index() == value.as_u32());
                require(param.is_some_and(|param| param.ty == node.ty), "it does not match the signature")?;
            }
            Op::Result => {
                let follows = node.index() > 0 && node.a().as_u32().checked_add(node.index()) == Some(value.as_u32());
                require(
                    follows && result_type(module, &body[node.a()], node) == Some(node.ty),
                    "it is not the next result of its operand",
                )?;
                require(
                    node.index() == 1 || body[Value::new(value.index() - 1)].op == Op::Result,
                    "results follow their call directly",
                )?;
            }
            op if op.class() == OpClass::Terminator => {
                require(value == body.terminator(block), "it must end its block")?
            }
            _ => {}
        }
        for &operand in body.operands(node) {
            let is_earlier_in_block = (start..value.as_u32()).contains(&operand.as_u32());
            if !is_earlier_in_block && !self.is_available(body, operand, block, false) {
                return Err(Rule::NotDominated(operand));
            }
        }
        Ok(())
    }

    fn check_phi(&self, body: &Body, block: Block, phi: Value) -> Result<(), Rule> {
        let is_first = phi.as_u32() == body.node_span(block).start || body[Value::new(phi.index() - 1)].op == Op::Phi;
        require(is_first && block != Block::ENTRY, "phis start their block, which cannot be the entry")?;
        let (operands, predecessors) = (body.operands(&body[phi]), body.predecessors(block));
        if operands.len() != predecessors.len() {
            return Err(Rule::PhiArity);
        }
        let late =
            operands.iter().zip(predecessors).find(|&(&operand, &from)| !self.is_available(body, operand, from, true));
        late.map_or(Ok(()), |(&operand, _)| Err(Rule::NotDominated(operand)))
    }

    /// Whether a value is there at the start of a block, or at its end.
    #[inline]
    fn is_available(&self, body: &Body, value: Value, block: Block, at_end: bool) -> bool {
        let home = self.block_of[value];
        body[value].op.is_leaf()
            || (self.dominators.dominates(home, block) && (at_end || home != block))
            || !self.dominators.is_reachable(block)
    }
}

fn check_limits(body: &Body) -> Result<(), Rule> {
    require(body.block_count() > 0, "a function has at least one block")?;
    require(body.slots().values().all(|slot| slot.align.is_power_of_two()), "a slot's alignment is a power of two")?;
    if body.nodes().len() > Body::MAX_NODES {
        return Err(Rule::TooLarge("it has more than 16,777,216 nodes"));
    }
    if body.slots().values().map(|slot| u64::from(slot.size) + u64::from(slot.align)).sum::<u64>() > Body::MAX_FRAME {
        return Err(Rule::TooLarge("its slots take more than 1 GiB"));
    }
    Ok(())
}

fn check_edges(body: &Body, block: Block) -> Result<(), Rule> {
    let (node, successors) = (&body[body.terminator(block)], body.successors(block));
    require(body.predecessors(block).is_sorted_by(|a, b| a < b), "a predecessor names this block twice")?;
    require(!successors.contains(&Block::ENTRY), "nothing can go to the entry block")?;
    let is_private = |&successor: &Block| body.predecessors(successor).len() == 1;
    let is_fit = match node.op {
        Op::Jump => successors.len() == 1,
        Op::Branch => successors.len() == 2,
        Op::Switch => {
            !successors.is_empty() && body.cases(node).iter().all(|case| (case.successor as usize) < successors.len())
        }
        Op::Entry => successors.len() == 2 && is_private(&successors[1]),
        Op::IndirectJump => {
            successors.iter().all(|successor| is_private(successor) && body.label(*successor).is_some())
        }
        _ => successors.is_empty(),
    };
    require(is_fit, "its successors do not fit the operation")
}

/// The type that `result` must have as a result of `call`.
fn result_type(module: &Module, call: &Node, result: &Node) -> Option<Type> {
    let index = result.index() as usize;
    match call.op {
        Op::Call => module[call.sig()].results.get(index).map(|result| result.ty),
        Op::InlineCode => module.inline_code()[call.code()].outputs.get(index).map(|&(ty, _)| ty),
        Op::CallRoutine => Some(result.ty),
        _ => None,
    }
}
