//! Translates a program through the builder, as a virtual machine would.

use std::mem::offset_of;

use ir_core::machine::Reg;
use ir_core::{
    BlockRef, Builder, GuardExit, GuestReg, GuestRegs, IntCond, Signature, SourceLoc, Type, Value, Variable,
};
use ir_jit::Exit;

use super::model::Machine;
use super::program::{FUEL, Keeping, Program, Step};

/// The register that points to the [`Machine`], and those that can hold cells. Every C convention preserves them.
pub const BASE: Reg = Reg::int(cfg_select! { target_arch = "x86" => 6, target_arch = "x86_64" => 14, _ => 27 });
pub const PINNED: &[Reg] = cfg_select! {
    target_arch = "x86" => &[Reg::int(7)],
    target_arch = "x86_64" => &[Reg::int(3), Reg::int(12), Reg::int(15)],
    _ => &[Reg::int(19), Reg::int(20), Reg::int(21), Reg::int(25), Reg::int(28)],
};

/// The symbols that the generated code imports.
pub const HANDLER: &str = "handler";
pub const CALLEE: &str = "callee";

/// A translated program returns the position of its last step.
type Translation = extern "C" fn() -> usize;
pub type Trampoline = extern "C" fn(*mut Machine) -> usize;

#[derive(Clone, Copy)]
enum Handle {
    Variable(Variable),
    Guest(GuestReg),
    Pinned(Reg),
}

struct Translator<'a> {
    f: Builder,
    program: &'a Program,
    handles: Vec<Handle>,
    fuel: Variable,
    blocks: Vec<BlockRef>,
}

fn slot(cell: usize) -> i32 {
    (offset_of!(Machine, slots) + cell * size_of::<u64>()) as i32
}

pub fn translate(program: &Program) -> Builder {
    let mut f = Builder::new("program", Signature::of::<Translation>());
    let entries: Vec<_> = (0..).zip(&program.entries).map(|(number, &start)| (f.entry_point(number), start)).collect();
    if entries.is_empty() {
        let context = f.read_reg(Type::POINTER, BASE);
        f.guest_context(context);
    }
    let handles = program.cells.iter().enumerate().map(|(position, cell)| match cell.keeping {
        Keeping::Variable | Keeping::Reference => Handle::Variable(f.variable(cell.ty)),
        Keeping::Bound => Handle::Variable(f.bound_variable(cell.ty, BASE, slot(position))),
        Keeping::Guest => Handle::Guest(f.guest_register(cell.ty, slot(position))),
        Keeping::Pinned(position) => Handle::Pinned(PINNED[position]),
    });
    let (handles, blocks) = (handles.collect(), program.steps.iter().map(|_| f.block()).collect());
    let mut translator = Translator { fuel: f.variable(Type::I32), f, program, handles, blocks };
    translator.enter(0);
    for (block, start) in entries {
        translator.f.switch_to(block);
        translator.enter(start);
    }
    (0..program.steps.len()).for_each(|position| translator.step(position));
    translator.f
}

/// Calls a translation with the pinned registers taken from the machine, and puts them back there.
pub fn trampoline(program: &Program) -> Builder {
    let mut f = Builder::new("trampoline", Signature::of::<Trampoline>());
    let is_pinned = |&cell: &usize| matches!(program.cells[cell].keeping, Keeping::Pinned(_));
    let cells: Vec<_> = (0..program.cells.len()).filter(is_pinned).zip(PINNED.iter().copied()).collect();
    let saved: Vec<_> = PINNED.iter().chain(&[BASE]).map(|&reg| (reg, f.read_reg(Type::POINTER, reg))).collect();
    f.write_reg(BASE, f.param(0));
    for &(cell, reg) in &cells {
        let value = f.load(Type::POINTER, f.param(0), slot(cell));
        f.write_reg(reg, value);
    }
    let callee = f.module().declare_function(CALLEE, &Signature::of::<Translation>());
    let end = f.call(callee, &[])[0];
    for &(cell, reg) in &cells {
        let value = f.read_reg(Type::POINTER, reg);
        f.store(f.param(0), slot(cell), value);
    }
    saved.into_iter().for_each(|(reg, value)| f.write_reg(reg, value));
    f.ret(&[end]);
    f
}

/// A side trace that does what the exit's handler does.
pub fn side_trace(exit: &Exit) -> Builder {
    let (mut f, state) = exit.side_trace("side_trace");
    finish(&mut f, &state[1..], exit.location().map_or(0, |step| step.as_u32() as usize));
    f
}

/// Puts a state in the machine, and returns.
fn finish(f: &mut Builder, state: &[Value], step: usize) {
    let (machine, mut offset) = (f.read_reg(Type::POINTER, BASE), offset_of!(Machine, state) as i32);
    for &value in state {
        let mut words = vec![value];
        if f.type_of(value) == Type::I64 && Type::POINTER == Type::I32 {
            words = [value, f.lshr(value, 32)].map(|word| f.trunc(Type::I32, word)).into();
        }
        for word in words {
            f.store(machine, offset, word);
            offset += size_of::<u64>() as i32;
        }
    }
    let step = f.constant(Type::POINTER, step);
    f.ret(&[step]);
}

impl Translator<'_> {
    fn enter(&mut self, start: usize) {
        let cells = self.program.cells.iter().enumerate();
        let variables = cells.filter(|(_, cell)| !matches!(cell.keeping, Keeping::Guest | Keeping::Pinned(_)));
        variables.for_each(|(cell, _)| self.load(cell));
        self.f.set(self.fuel, FUEL);
        self.f.jump(self.blocks[start]);
    }

    fn step(&mut self, position: usize) {
        self.f.switch_to(self.blocks[position]);
        self.f.set_location(Some(SourceLoc::from_u32(position as u32)));
        let machine = self.f.read_reg(Type::POINTER, BASE);
        match self.program.steps[position] {
            Step::Compute { op, to, a, b } => {
                let ty = Type::int(self.program.cells[to].ty.bits()).expect("a cell is as wide as some integer");
                let [a, b] = [a, b].map(|cell| self.get_as(ty, cell));
                let result = self.f.binary(op, a, b);
                let result = self.f.add(result, 1);
                self.set(to, result);
            }
            Step::Set { to, bits } => {
                let constant = self.f.constant_bits(self.program.cells[to].ty, bits.into());
                self.set(to, constant);
            }
            Step::Copy { to, from } => {
                let value = self.get(from);
                self.set(to, value);
            }
            Step::Swap(a, b) => {
                [(a, self.get(b)), (b, self.get(a))].into_iter().for_each(|(to, value)| self.set(to, value))
            }
            Step::Branch { on, target } => self.branch(on, target),
            Step::Guard(on) => {
                let byte = self.get_as(Type::I8, on);
                let low_bits = self.f.and(byte, 7);
                let (holds, handler) = (self.f.icmp(IntCond::Ne, low_bits, 0), self.f.module().declare(HANDLER));
                let (target, state) = (self.f.address_of(handler), [vec![machine], self.state()].concat());
                self.f.guard(holds, target, GuardExit::Jump, &state);
            }
            Step::Store(cell) => self.store(cell),
            Step::Observe => _ = self.f.call_host(Machine::observe as extern "C" fn(_), &[machine]),
            Step::Share(cell) => self.share(machine, cell),
            Step::Collect => {
                let cells = self.program.cells.iter().zip(&self.handles);
                let references = cells.filter_map(|(cell, &handle)| match (cell.keeping, handle) {
                    (Keeping::Reference, Handle::Variable(variable)) => Some(variable),
                    _ => None,
                });
                let collect = self.f.constant(Type::POINTER, Machine::collect as *const () as usize);
                let signature = Signature::of::<extern "C" fn(*mut Machine)>();
                self.f.call_collecting(&signature, collect, &[machine], &references.collect::<Vec<_>>());
            }
            Step::Return => {
                let state = self.state();
                return finish(&mut self.f, &state, position);
            }
        }
        self.f.jump(self.blocks[position + 1]);
    }

    fn branch(&mut self, on: usize, target: usize) {
        let (byte, f) = (self.get_as(Type::I8, on), &mut self.f);
        let (is_odd, fuel) = (f.trunc(Type::Bool, byte), f.get(self.fuel));
        let (has_fuel, less) = (f.icmp(IntCond::Ne, fuel, 0), f.sub(fuel, 1));
        let (is_taken, taken, not_taken) = (f.and(is_odd, has_fuel), f.block(), f.block());
        f.branch(is_taken, taken, not_taken);
        f.switch_to(taken);
        f.set(self.fuel, less);
        f.jump(self.blocks[target]);
        f.switch_to(not_taken);
    }

    fn share(&mut self, machine: Value, cell: usize) {
        let args = [machine, self.f.constant(Type::POINTER, cell)];
        let call = |f: &mut Builder| _ = f.call_host(Machine::change as extern "C" fn(_, _), &args);
        match (self.program.cells[cell].keeping, self.handles[cell]) {
            (Keeping::Bound, Handle::Variable(variable)) => self.f.sharing_bound(&[variable], call),
            (_, Handle::Guest(reg)) => self.f.sharing_guest(GuestRegs::NONE, GuestRegs::of([reg]), call),
            _ => {
                self.store(cell);
                call(&mut self.f);
                self.load(cell);
            }
        }
    }

    fn load(&mut self, cell: usize) {
        if let (Keeping::Bound, Handle::Variable(variable)) = (self.program.cells[cell].keeping, self.handles[cell]) {
            return self.f.load_bound(variable);
        }
        let machine = self.f.read_reg(Type::POINTER, BASE);
        let value = self.f.load(self.program.cells[cell].ty, machine, slot(cell));
        self.set(cell, value);
    }

    fn store(&mut self, cell: usize) {
        match (self.program.cells[cell].keeping, self.handles[cell]) {
            (Keeping::Bound, Handle::Variable(variable)) => self.f.store_bound(variable),
            (_, Handle::Guest(reg)) => self.f.flush_guest(GuestRegs::of([reg])),
            _ => {
                let (machine, value) = (self.f.read_reg(Type::POINTER, BASE), self.get(cell));
                self.f.store(machine, slot(cell), value);
            }
        }
    }

    fn state(&mut self) -> Vec<Value> {
        self.program.state().map(|cell| self.get(cell)).collect()
    }

    fn get(&mut self, cell: usize) -> Value {
        match self.handles[cell] {
            Handle::Variable(variable) => self.f.get(variable),
            Handle::Guest(reg) => self.f.get_guest(reg),
            Handle::Pinned(reg) => self.f.read_reg(Type::POINTER, reg),
        }
    }

    fn get_as(&mut self, ty: Type, cell: usize) -> Value {
        let value = self.get(cell);
        self.reinterpreted(ty, value)
    }

    fn set(&mut self, cell: usize, value: Value) {
        let value = self.reinterpreted(self.program.cells[cell].ty, value);
        match self.handles[cell] {
            Handle::Variable(variable) => self.f.set(variable, value),
            Handle::Guest(reg) => self.f.set_guest(reg, value),
            Handle::Pinned(reg) => self.f.write_reg(reg, value),
        }
    }

    /// The bits of a value, cut or extended with zeros, as a `ty`.
    fn reinterpreted(&mut self, ty: Type, value: Value) -> Value {
        let (from, int) = (self.f.type_of(value), |ty: Type| Type::int(ty.bits()).expect("it is a cell's type"));
        let step = match from {
            _ if from == ty => return value,
            _ if from.is_float() => self.f.bitcast(int(from), value),
            _ if from.bits() == ty.bits() => self.f.bitcast(ty, value),
            _ if from.bits() < ty.bits() => self.f.zext(int(ty), value),
            _ => self.f.trunc(int(ty), value),
        };
        self.reinterpreted(ty, step)
    }
}
