//! An RV64IM binary translator with guest registers and linked blocks. It runs `guest.c`, as clang has built it.

mod cpu;
mod decode;
#[path = "../shared/timing.rs"]
mod timing;
mod translate;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use ir_jit::{Error, Import, Jit, Stub, Typed};

use crate::cpu::{A0, Cpu, MEMORY, SP, position};
use crate::decode::{Inst, decode};
use crate::timing::{compare, timed};
use crate::translate::{Region, translate};

/// Stands for a region that has not been translated. The machine's program counter says which.
extern "C" fn return_to_dispatcher(_cpu: *mut Cpu) {}

struct Emulator<'a> {
    jit: Jit,
    code: &'a [Inst],
    regions: HashMap<usize, Typed<Region>>,
    /// What direct jumps go through, by the position of their target.
    links: RefCell<HashMap<usize, Stub>>,
    /// What computed jumps go through.
    table: Vec<Cell<Region>>,
}

impl Emulator<'_> {
    fn new(code: &[Inst]) -> Result<Emulator<'_>, Error> {
        let table = vec![Cell::new(return_to_dispatcher as Region); code.len() + 1];
        Ok(Emulator { jit: Jit::new()?, code, regions: HashMap::new(), links: RefCell::default(), table })
    }

    fn run(&mut self, cpu: &mut Cpu) -> Result<(), Error> {
        while let Some(entry) = self.table[..self.code.len()].get(position(cpu.pc)) {
            if !self.regions.contains_key(&position(cpu.pc)) {
                let region = self.compile(cpu.pc)?;
                self.link(position(cpu.pc))?.retarget(&region)?;
                // SAFETY: `regions` keeps it for as long as the table lives. It touches only the machine.
                entry.set(unsafe { region.pointer() });
                self.regions.insert(position(cpu.pc), region);
            }
            entry.get()(cpu);
        }
        Ok(())
    }

    fn compile(&self, pc: u64) -> Result<Typed<Region>, Error> {
        let imports = |name: &str| match name {
            "regions" => Some(Import::address(self.table.as_ptr())),
            position => Some(Import::from(&self.link(position.parse().ok()?).ok()?)),
        };
        self.jit.compile_with(translate(self.code, pc), &imports)?.typed()
    }

    fn link(&self, position: usize) -> Result<Stub, Error> {
        let mut links = self.links.borrow_mut();
        if let Some(link) = links.get(&position) {
            return Ok(link.clone());
        }
        let link = self.jit.stub(Import::function(return_to_dispatcher as Region))?;
        Ok(links.entry(position).or_insert(link).clone())
    }
}

impl Drop for Emulator<'_> {
    /// Regions that lead to one another keep one another alive, until their links are cut.
    fn drop(&mut self) {
        for link in self.links.get_mut().values() {
            if let Ok(region) = link.retarget(Import::function(return_to_dispatcher as Region)) {
                // SAFETY: no region is running.
                unsafe { region.release() };
            }
        }
    }
}

/// `guest.c` in Rust.
fn in_rust(rounds: u64) -> Vec<u64> {
    fn sort(mut numbers: &mut [u32]) {
        while let [_, .., pivot] = *numbers {
            let (mut below, last) = (0, numbers.len() - 1);
            for index in 0..last {
                numbers.swap(index, below);
                below += usize::from(numbers[below] < pivot);
            }
            numbers.swap(last, below);
            sort(&mut numbers[..below]);
            numbers = &mut numbers[below + 1..];
        }
    }
    let (mut state, mut composite, mut numbers) = (1u64, vec![false; 200_000], vec![0; 20_000]);
    let round = |_| {
        composite.fill(false);
        let mut primes = 0u64;
        for number in 2..composite.len() {
            if !composite[number] {
                primes += 1;
                composite.iter_mut().step_by(number).skip(2).for_each(|multiple| *multiple = true);
            }
        }
        numbers.fill_with(|| {
            state = state.wrapping_mul(1_103_515_245).wrapping_add(12345);
            (state >> 20) as u32
        });
        sort(&mut numbers);
        numbers
            .iter()
            .zip(1..)
            .fold(primes, |sum, (number, count)| sum.wrapping_mul(31).wrapping_add((number % count).into()))
    };
    (0..rounds).map(round).collect()
}

fn run(rounds: u64) -> Result<(), Error> {
    let words = include_str!("guest.hex").split_whitespace().map(|word| u32::from_str_radix(word, 16).expect("hex"));
    let code: Vec<_> = words.zip((0..).step_by(4)).map(|(word, pc)| decode(word, pc)).collect();
    let machine = || {
        let mut cpu = Box::new(Cpu { regs: [0; 32], pc: 0, memory: [0; _], reports: Vec::new() });
        (cpu.regs[SP], cpu.regs[A0], cpu.regs[A0 + 1]) = (MEMORY, 0, rounds);
        cpu
    };
    let (mut interpreted, mut translated) = (machine(), machine());
    let ((), interpreter_time) = timed(|| cpu::interpret(&code, &mut interpreted));
    let (outcome, jit_time) = timed(|| Emulator::new(&code)?.run(&mut translated));
    outcome?;
    compare((interpreted.reports, interpreter_time), (translated.reports, jit_time), timed(|| in_rust(rounds)));
    Ok(())
}

fn main() -> Result<(), Error> {
    run(100)
}

#[test]
fn the_translation_agrees_with_the_interpreter() -> Result<(), Error> {
    run(2)
}
