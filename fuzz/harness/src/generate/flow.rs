//! Branches, switches and unstructured control flow.

use ir_core::{Case, DataAddress, Definition, IntCond, MemFlags, Node, NodeWriter, Op, Symbol, Type, Value};

use super::function::{BUDGET, Function, Item, Label};
use super::signatures::Effects;
use super::{add_data, data};

/// How many back edges the loops without a count can take together, in one call.
pub(super) const BACK_EDGES: usize = 12;

impl Function<'_, '_> {
    pub(super) fn if_else(&mut self) {
        let (yes, no, after) = (self.label(), self.label(), self.label());
        let has_else = self.one_in(2);
        self.test(yes, if has_else { no } else { after });
        for arm in [yes, no].into_iter().take(1 + usize::from(has_else)) {
            self.start(arm);
            self.arm();
            self.jump(after);
        }
        self.start(after);
    }

    /// The inside of a branch: often so little that it can become a selection.
    fn arm(&mut self) {
        if self.one_in(3) { self.assign() } else { self.statements() }
    }

    /// A chain of `&&` and `||` as a phi of constants and conditions. Its later parts may have statements.
    fn short_circuit(&mut self, mut condition: Value) -> Value {
        let (join, position) = (self.label(), self.carried.len());
        self.carried.push(condition);
        for _ in 0..self.pick(&[1, 1, 2, 3]) {
            let (next, holds) = (self.label(), self.one_in(2));
            if self.one_in(6) {
                let short_cut = self.label();
                self.branch(condition, next, short_cut);
                self.start(short_cut);
                self.carried[position] = self.condition();
                self.jump(join);
            } else {
                self.carried[position] = self.constant(Type::Bool, holds.into());
                let [if_true, if_false] = if holds { [join, next] } else { [next, join] };
                self.branch(condition, if_true, if_false);
            }
            self.start(next);
            if self.one_in(4) {
                self.assign();
            }
            condition = self.condition();
        }
        self.carried[position] = condition;
        self.jump(join);
        self.start(join);
        self.carried.pop().expect("it was pushed above")
    }

    /// Branches on a condition, which may be a chain with short cuts, or be known on some of the ways here.
    fn test(&mut self, yes: Label, no: Label) {
        let mut condition = self.condition();
        match self.below(8) {
            4 => condition = self.short_circuit(condition),
            5 | 6 => {
                let (next, short_cut) = (self.label(), self.pick(&[no, yes]));
                self.branch(condition, next, short_cut);
                self.start(next);
                condition = self.condition();
            }
            7 => {
                let (merged, known) = self.partly_known(condition, 2);
                let cond = self.pick(&IntCond::ALL[..2]);
                condition =
                    if self.type_of(known) == Type::Bool { merged } else { self.push(Node::icmp(cond, merged, known)) };
            }
            _ => {}
        }
        self.scope.push(Item::Value(condition));
        self.branch(condition, yes, no);
    }

    /// A value that follows from a constant unless `condition` holds, and that constant.
    fn partly_known(&mut self, condition: Value, depth: usize) -> (Value, Value) {
        let ty = self.program.ty_where(Type::is_int_or_bool);
        let known = self.some_constant(ty);
        let merged = self.when_else(condition, known, |f| {
            if depth > 0 && f.one_in(3) {
                let condition = f.condition();
                let (inner, _) = f.partly_known(condition, depth - 1);
                return f.resize(Op::Sext, ty, inner);
            }
            f.statements();
            f.second_operand(ty, 1)
        });
        let vector = self.program.style.all_types.iter().copied().find(|it| it.is_vector() && it.lane() == ty);
        let derived = match (self.below(4), vector) {
            (2, _) => {
                let (op, operand) = (self.pick(&[Op::Xor, Op::And, Op::Or]), self.some_constant(ty));
                self.binary(op, merged, operand)
            }
            (3, Some(vector)) => {
                let lanes = self.node(Op::Splat, vector, &[merged]);
                self.push(Node::new(Op::Reduce, ty, &[lanes]).with_reduction(Op::Or))
            }
            _ => merged,
        };
        (derived, known)
    }

    /// Under a condition, leaves an enclosing statement or the function.
    pub(super) fn early_exit(&mut self) {
        let condition = self.condition();
        match self.program.choices.recent(&self.exits) {
            Some(exit) if !self.one_in(6) => {
                let next = self.label();
                self.branch(condition, exit, next);
                self.start(next);
            }
            // What follows a return that is often taken would hardly be tested.
            _ => {
                let seldom = self.condition();
                let condition = self.binary(Op::And, condition, seldom);
                self.when(condition, Function::leave);
            }
        }
    }

    pub(super) fn switch(&mut self) {
        let after = self.label();
        let arms: Vec<Label> = (0..=self.below(6)).map(|_| self.label()).collect();
        let mut targets = arms.clone();
        if self.one_in(2) {
            let position = self.below(2);
            targets.insert(position, after);
        }
        self.dispatch(&targets);
        self.exits.push(after);
        let picked: Vec<usize> = (0..self.pick(&[0, 0, 0, 1, 1, 2])).map(|_| self.free_position()).collect();
        let (base, spread) = (self.pick(&[0, 0, 100, -3i128]) as u128, self.pick(&[2, 16, 256, 1 << 20]));
        for (position, &arm) in arms.iter().enumerate() {
            self.start(arm);
            // Arms that only pick constants become a table.
            if picked.is_empty() || self.one_in(if position == 0 { 3 } else { 12 }) {
                self.arm();
            }
            for &carried in &picked {
                let (ty, bits) = (self.type_of(self.carried[carried]), base.wrapping_add(self.below(spread) as u128));
                self.carried[carried] =
                    if ty.is_int() { self.out.constant(ty, bits & ty.mask()) } else { self.some_constant(ty) };
            }
            let falls_through = picked.is_empty() && self.one_in(4);
            self.jump(arms.get(position + 1).copied().filter(|_| falls_through).unwrap_or(after));
        }
        self.exits.pop();
        self.start(after);
    }

    /// Ends the block with a switch over dense, sparse and wide cases, on a selector that is likely to hit one.
    fn dispatch(&mut self, targets: &[Label]) {
        let ty = self.program.ty_where(|ty| ty.is_int() && ty != Type::I128);
        let first = if self.one_in(2) { self.program.choices.constant(ty) } else { 0 };
        let (mut next, gaps) = (first, self.pick(&[1, 2, 8, 1000, 1 << 40]));
        let mut cases: Vec<Case> = Vec::new();
        for _ in 0..self.pick(&[3, 1, 2, 5, 8, 12, 30, 0]) {
            let low = (next + (self.below(4) as u128 * gaps) / 4) & ty.mask();
            let high = (low + if self.one_in(5) { self.pick(&[1, 3, 200]) } else { 0 }).min(ty.mask());
            next = high + 1;
            let (low, high) = (low as u64, high as u64);
            if cases.iter().all(|case| high < case.low || case.high < low) {
                cases.push(Case {
                    low,
                    high,
                    successor: self.below(targets.len()) as u32,
                    probability: self.probability(),
                });
            }
        }
        cases.sort_by_key(|case| case.low);

        let selector = if self.one_in(4) || cases.is_empty() {
            self.value(ty)
        } else {
            let (near, (offset, max)) = (self.pick(&cases), self.index(7));
            let offset = self.resize(Op::Zext, ty, offset);
            let edge = self.pick(&[near.low, near.high]);
            self.binary_const(Op::Add, offset, u128::from(edge).wrapping_sub(max as u128 / 2))
        };
        let (cases, probability) = (self.out.cases(cases), self.probability());
        self.terminate(
            Node::new(Op::Switch, Type::Void, &[selector]).with_span(cases).with_probability(probability),
            targets,
        );
    }

    /// Uses up one back edge, and says whether there was one left.
    pub(super) fn spend_back_edge(&mut self) -> Value {
        self.carried[BUDGET] = self.binary_const(Op::Sub, self.carried[BUDGET], 1);
        self.icmp_const(IntCond::Sge, self.carried[BUDGET], 0)
    }

    /// A few blocks that jump among themselves at will, which makes irreducible loops.
    pub(super) fn tangle(&mut self) {
        let knots: Vec<Label> = (0..2 + self.below(4)).map(|_| self.label()).collect();
        let after = self.label();
        let (scope, frequency) = (self.scope.clone(), self.frequency);
        self.go_to_any(&knots);
        self.frequency += BACK_EDGES;
        self.exits.push(after);
        for &knot in &knots {
            self.scope.clone_from(&scope);
            self.start_open(knot);
            self.statements();
            let (goes_on, next) = (self.spend_back_edge(), self.label());
            self.branch(goes_on, next, after);
            self.start(next);
            self.go_to_any(&knots);
        }
        self.exits.pop();
        self.frequency = frequency;
        self.start(after);
    }

    fn go_to_any(&mut self, labels: &[Label]) {
        let mut targets = labels.to_vec();
        targets.rotate_left(self.below(labels.len()));
        match self.below(5) {
            0 => self.jump(targets[0]),
            1 | 2 => {
                let condition = self.condition();
                self.branch(condition, targets[0], targets[1]);
            }
            3 => self.dispatch(&targets),
            _ => self.computed_goto(&targets),
        }
    }

    fn computed_goto(&mut self, targets: &[Label]) {
        let module = &mut self.program.module;
        let mut symbols = Vec::new();
        for _ in targets {
            let symbol = module.declare_local(&format!("label_{}", module.symbols().len()));
            module.define(symbol, Definition::Label(self.symbol)).expect("the label is new");
            symbols.push(symbol);
        }
        let address = self.one_of(&symbols);
        let landings: Vec<Label> = targets.iter().map(|_| self.label()).collect();
        self.terminate(Node::new(Op::IndirectJump, Type::Void, &[address]), &landings);
        for ((landing, symbol), &target) in landings.into_iter().zip(symbols).zip(targets) {
            self.start(landing);
            self.out.set_label(symbol);
            self.jump(target);
        }
    }

    /// The address of one of some symbols, from a table or by selection.
    pub(super) fn one_of(&mut self, symbols: &[Symbol]) -> Value {
        if self.one_in(2) || self.effects == Effects::None {
            let mut address = self.symbol_address(symbols[0]);
            for &symbol in &symbols[1..] {
                let (condition, other) = (self.condition(), self.symbol_address(symbol));
                address = self.select(condition, other, address);
            }
            return address;
        }
        let size = Type::POINTER.bytes() as usize;
        let mut table = data(vec![0; 4 * size], false);
        let entry = |i: usize| DataAddress { offset: (i * size) as u64, target: symbols[i % symbols.len()], addend: 0 };
        table.addresses = (0..4).map(entry).collect();
        let table = add_data(&mut self.program.module, "table", table);
        let (base, (index, _)) = (self.symbol_address(table), self.index(3));
        let index = self.resize(Op::Zext, Type::POINTER, index);
        let offset = self.binary_const(Op::Mul, index, size as u128);
        let entry = self.binary(Op::Add, base, offset);
        self.push(Node::load(Type::POINTER, entry, 0, MemFlags::default()))
    }
}
