//! A dynamically typed bytecode VM: an interpreter, type guards, overflow checks, on-stack replacement into hot
//! loops, deoptimization and a moving collector.

mod compile;
mod heap;
mod interpret;
#[path = "../shared/timing.rs"]
mod timing;

use ir_jit::{Config, Error, Jit, Tools};

use crate::heap::Word;
use crate::interpret::{Arithmetic, Inst, Vm, integer, number};
use crate::timing::{compare, timed};

const LENGTH: i32 = 1000;
const MASK: i32 = 0x3fff;

/// The registers of the program that are its results.
const TOTAL: u8 = 0;
const WEALTH: u8 = 1;

/// Each round makes a list of squares and adds them up, and raises `WEALTH`, which in time outgrows the integers.
fn program(rounds: i32) -> Vec<Inst> {
    use {Arithmetic::*, Inst::*};
    let [round, last_round, one, length, mask, index, square, list, element, interest] =
        [2, 3, 4, 5, 6, 7, 8, 9, 10, 11];
    let constants =
        [(TOTAL, 0), (WEALTH, 1), (round, 0), (last_round, rounds), (one, 1), (length, LENGTH), (mask, MASK)];
    let mut code: Vec<_> = constants.map(|(reg, number)| Integer(reg, number)).into();
    let each_round = code.len();
    code.extend([Nil(list), Integer(index, 0)]);
    let build = code.len();
    code.extend([
        Compute(square, Multiply, index, index),
        Compute(square, Add, square, round),
        And(square, square, mask),
        Cons(list, square, list),
        Compute(index, Add, index, one),
        JumpIfLess(index, length, build),
    ]);
    let add_up = code.len();
    code.extend([Split(element, list, list), Compute(TOTAL, Add, TOTAL, element), JumpUnlessNil(list, add_up)]);
    code.extend([And(TOTAL, TOTAL, mask), Compute(round, Add, round, one), Integer(interest, 100)]);
    // From the hundredth round to the two-hundredth, it doubles.
    let after_doubling = code.len() + 4;
    code.extend([JumpIfLess(round, interest, after_doubling), Integer(interest, 199)]);
    code.extend([JumpIfLess(interest, round, after_doubling), Compute(WEALTH, Add, WEALTH, WEALTH)]);
    code.push(JumpIfLess(round, last_round, each_round));
    code
}

/// The same program, with a list whose cells are in a vector.
fn in_rust(rounds: i32) -> (Word, f32) {
    let (mut total, mut wealth, mut cells) = (0, 1.0, Vec::new());
    for round in 0..rounds as Word {
        cells.clear();
        let mut list = None;
        for index in 0..LENGTH as Word {
            cells.push(((index * index + round) & MASK as Word, list));
            list = Some(cells.len() - 1);
        }
        while let Some((element, rest)) = list.map(|cell: usize| cells[cell]) {
            (total, list) = (total + element, rest);
        }
        total &= MASK as Word;
        wealth *= if (100..200).contains(&(round + 1)) { 2.0 } else { 1.0 };
    }
    (total, wealth)
}

fn run(rounds: i32) -> Result<(), Error> {
    let jit = Jit::with(Config { tools: Tools { unwinder: true, ..Tools::default() }, ..Config::default() })?;
    let program = program(rounds);
    let execute = |vm: &mut Vm| {
        let (outcome, time) = timed(|| vm.run(&program));
        let [total, wealth] = [TOTAL, WEALTH].map(|reg| vm.registers[usize::from(reg)]);
        outcome.map(|()| ((integer(total), number(wealth)), time))
    };
    let mut vm = Vm::new(Some(jit));
    compare(execute(&mut Vm::new(None))?, execute(&mut vm)?, timed(|| in_rust(rounds)));
    println!("{} deoptimizations, {} collections", vm.failures.len(), vm.heap.collections);
    assert!(!vm.failures.is_empty() && vm.heap.collections > 0);
    Ok(())
}

fn main() -> Result<(), Error> {
    run(30_000)
}

#[test]
fn compiled_loops_agree_with_the_interpreter() -> Result<(), Error> {
    run(300)
}
