//! Draws the graph of a function's blocks.

use std::fmt::Write;

use ir_core::machine::Schedule;
use ir_core::{Block, Body, EntityVec};

const BOX: (usize, usize) = (72, 22);
const CELL: (usize, usize) = (96, 56);
/// The room for the curves of back edges.
const MARGIN: usize = 40;

/// An SVG picture in which each block is one row below the lowest block that has a forward edge to it.
pub(super) fn graph(body: &Body, schedule: &Schedule) -> String {
    let mut corners = EntityVec::<Block, Option<(usize, usize)>>::default();
    corners.reset(body.block_count(), None);
    let mut row_lengths = Vec::new();
    for &block in &schedule.order {
        let rows_above = body.predecessors(block).iter().filter_map(|&predecessor| corners[predecessor]);
        let row = rows_above.map(|(_, y)| y / CELL.1 + 1).max().unwrap_or(0);
        row_lengths.resize(row_lengths.len().max(row + 1), 0);
        corners[block] = Some((MARGIN + row_lengths[row] * CELL.0, row * CELL.1 + 2));
        row_lengths[row] += 1;
    }

    let (width, height) = (MARGIN + row_lengths.iter().max().unwrap_or(&0) * CELL.0, row_lengths.len() * CELL.1);
    let (mut edges, mut boxes) = (String::new(), String::new());
    for (block, (x, y)) in schedule.order.iter().filter_map(|&block| Some((block, corners[block]?))) {
        for (to_x, to_y) in body.successors(block).iter().filter_map(|&successor| corners[successor]) {
            _ = if to_y > y {
                let (x, y, to_x) = (x + BOX.0 / 2, y + BOX.1, to_x + BOX.0 / 2);
                // An edge that skips rows bows out, to pass beside the boxes between.
                let bow = if to_y - y > CELL.1 { CELL.0 * 2 / 3 } else { 0 };
                write!(
                    edges,
                    "<path d=\"M{x} {y}C{} {} {} {} {to_x} {to_y}\"/>",
                    x + bow,
                    y + 18,
                    to_x + bow,
                    to_y - 18
                )
            } else {
                let (y, to_y) = (y + BOX.1 - 4, to_y + 4);
                write!(
                    edges,
                    "<path class=\"back\" d=\"M{x} {y}C{} {y} {} {to_y} {to_x} {to_y}\"/>",
                    x - MARGIN,
                    to_x - MARGIN
                )
            };
        }
        let depth = schedule.blocks[block].loop_depth.min(3);
        _ = write!(
            boxes,
            "<g data-name=\"{block}\"><rect class=\"depth{depth}\" x=\"{x}\" y=\"{y}\" width=\"{}\" height=\"{}\" rx=\"4\"/>\
             <text x=\"{}\" y=\"{}\" text-anchor=\"middle\">{block}</text></g>",
            BOX.0,
            BOX.1,
            x + BOX.0 / 2,
            y + 15
        );
    }
    format!("<svg width=\"{width}\" height=\"{height}\">{edges}{boxes}</svg>")
}
