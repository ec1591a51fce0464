//! Draws which value each register and spill slot holds, from instruction to instruction.

use std::collections::BTreeMap;
use std::fmt::Write;

use ir_core::EntityRef;
use ir_core::machine::{Allocation, EditKind, Location, MachineCode, VReg};

const CELL: (usize, usize) = (22, 16);
/// The room for the names of instructions and of locations.
const MARGIN: (usize, usize) = (56, 52);

/// A location's tenancy by one value, in half instructions: from its write, or its block's start, to its last read.
#[derive(Clone, Copy)]
struct Range {
    vreg: Option<VReg>,
    start: usize,
    end: usize,
}

#[derive(Default)]
struct Ranges {
    by_location: BTreeMap<Location, Vec<Range>>,
    block_start: usize,
}

impl Ranges {
    fn write(&mut self, location: Location, vreg: Option<VReg>, time: usize) {
        self.by_location.entry(location).or_default().push(Range { vreg, start: time, end: time + 1 });
    }

    /// Notes a read, and returns the value. A move does not say which value it reads.
    fn read(&mut self, location: Location, vreg: Option<VReg>, time: usize) -> Option<VReg> {
        let ranges = self.by_location.entry(location).or_default();
        match ranges.last_mut() {
            Some(last) if last.vreg.zip(vreg).is_none_or(|(held, read)| held == read) => {
                *last = Range { vreg: last.vreg.or(vreg), end: time + 1, ..*last };
                last.vreg
            }
            last => {
                let start = last.map_or(0, |last| last.end).max(self.block_start).min(time);
                ranges.push(Range { vreg, start, end: time + 1 });
                vreg
            }
        }
    }
}

/// An SVG picture with a row for each instruction and a column for each location.
pub(super) fn chart(code: &MachineCode, allocation: &Allocation) -> String {
    let (mut ranges, mut edits, mut labels) = (Ranges::default(), allocation.edits.iter().peekable(), String::new());
    let y = |time: usize| MARGIN.1 + time * CELL.1 / 2;
    for block in code.blocks.keys() {
        ranges.block_start = code.blocks[block].insts.range().start * 2;
        _ = write!(labels, "<line x2=\"100%\" y1=\"{0}\" y2=\"{0}\"/>", y(ranges.block_start));
        for inst in code.insts(block) {
            let time = inst.index() * 2;
            _ = write!(labels, "<text data-name=\"{inst}\" y=\"{}\">{inst}</text>", y(time) + 12);
            while let Some(edit) = edits.next_if(|edit| edit.before <= inst) {
                let (to, vreg) = match edit.kind {
                    EditKind::Move { from, to, .. } => (to, ranges.read(from, None, time)),
                    EditKind::Materialize { vreg, to } => (Location::Reg(to), Some(vreg)),
                };
                ranges.write(to, vreg, time);
            }
            for (operand, &location) in
                code.operands(inst).iter().zip(&allocation.locations[code.insts[inst].operands.range()])
            {
                if operand.is_def() {
                    ranges.write(location, Some(operand.vreg), time + 1);
                } else {
                    ranges.read(location, Some(operand.vreg), time);
                }
            }
        }
    }

    let mut bars = String::new();
    for (column, (location, ranges)) in ranges.by_location.iter().enumerate() {
        let x = MARGIN.0 + column * CELL.0;
        let name = match location {
            Location::Reg(reg) => format!("{reg:?}"),
            Location::Spill(slot) => format!("[{}]", slot.0),
        };
        _ = write!(labels, "<text transform=\"translate({} {}) rotate(-90)\">{name}</text>", x + 13, MARGIN.1 - 4);
        for range in ranges {
            let (name, hue) = range.vreg.map_or((String::new(), 0), |vreg| (vreg.to_string(), vreg.index() * 47 % 360));
            let (top, height) = (y(range.start), y(range.end) - y(range.start) - 1);
            _ = write!(
                bars,
                "<g data-name=\"{name}\"><title>{name}</title>\
                 <rect x=\"{x}\" y=\"{top}\" width=\"{}\" height=\"{height}\" rx=\"3\" fill=\"hsl({hue} 55% 70%)\"/></g>",
                CELL.0 - 6
            );
        }
    }
    let (width, height) = (MARGIN.0 + ranges.by_location.len() * CELL.0, y(code.insts.len() * 2));
    format!("<svg width=\"{width}\" height=\"{height}\">{labels}{bars}</svg>")
}
