//! Writes functions as Graphviz graphs.

use std::fmt::Write;

use ir_core::{Body, EntityRef, Module, Op, OpClass, Symbol, Type, Value};

use crate::print::literal;

/// A Graphviz graph for each function of a module.
///
/// Blocks are boxes. Red edges show the order of effects and the flow of control, and blue ones lead from a value to
/// its uses. Constants are written into the nodes that use them.
pub fn print_dot(module: &Module) -> String {
    let mut text = String::new();
    for (symbol, body) in module.functions() {
        _ = write_function(&mut text, module, symbol, body);
    }
    text
}

/// A string in quotes that Graphviz shows as it is, on one line.
fn quoted(text: &str) -> String {
    let visible: String =
        text.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.into() }).collect();
    format!("\"{}\"", visible.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}

fn write_function(text: &mut String, module: &Module, symbol: Symbol, body: &Body) -> std::fmt::Result {
    writeln!(text, "digraph f{} {{\n\tlabel={};\n\tlabelloc=t;", symbol.index(), quoted(module[symbol].name()))?;
    writeln!(text, "\tnode [fontname=monospace, style=filled];")?;
    let mut edges = String::new();
    for block in body.blocks() {
        writeln!(
            text,
            "\tsubgraph cluster_{block} {{\n\t\tlabel=\"\";\n\t\t{block} [shape=box, fillcolor=lightgrey];"
        )?;
        let mut previous = block.to_string();
        for value in body.values(block).filter(|&value| !body[value].op.is_leaf()) {
            let node = &body[value];
            let is_chained = node.op.class() >= OpClass::Read;
            let style = if is_chained { "shape=box, fillcolor=mistyrose" } else { "fillcolor=lightcyan" };
            writeln!(text, "\t\t{value} [label={}, {style}];", quoted(&print_node(module, body, value)))?;
            for operand in body.operands(node).iter().filter(|&&operand| !body[operand].op.is_leaf()) {
                writeln!(edges, "\t{operand} -> {value} [color=blue, constraint={}];", node.op != Op::Phi)?;
            }
            if is_chained {
                writeln!(edges, "\t{previous} -> {value} [color=red, weight=4];")?;
                previous = value.to_string();
            }
        }
        let is_branch = body[body.terminator(block)].op == Op::Branch;
        for (position, successor) in body.successors(block).iter().enumerate() {
            let label = if is_branch { ["true", "false"][position] } else { "" };
            writeln!(edges, "\t{previous} -> {successor} [color=red, penwidth=2, label=\"{label}\"];")?;
        }
        writeln!(text, "\t}}")?;
    }
    writeln!(text, "{edges}}}")
}

/// One node on one line, in the terms of `ir-core`, such as `v7: i32 = add v5, 1`. It cannot be read back.
pub fn print_node(module: &Module, body: &Body, value: Value) -> String {
    let node = &body[value];
    let operand = |&operand: &Value| match body[operand].op {
        Op::SymbolAddr => format!("@{}", module[body[operand].symbol()].name()),
        Op::SlotAddr => body[operand].slot().to_string(),
        _ if let Some(bits) = body.vector_constant(operand) => {
            let ty = body.ty(operand);
            format!("{{{}}}", bits.lanes(ty).map(|lane| literal(ty.lane(), lane)).collect::<Vec<_>>().join(", "))
        }
        _ => body.constant(operand).map_or_else(|| operand.to_string(), |bits| literal(body.ty(operand), bits)),
    };
    let result = if node.ty == Type::Void { String::new() } else { format!("{value}: {} = ", node.ty) };
    let detail = match node.op {
        Op::ICmp | Op::MaskICmp => format!(".{}", node.int_cond()),
        Op::FCmp | Op::MaskFCmp => format!(".{}", node.float_cond()),
        Op::ExtractLane | Op::InsertLane => format!(".{}", node.lane()),
        Op::Reduce => format!(".{}", node.reduction()),
        Op::Load | Op::Store if node.offset() != 0 => format!("{:+}", node.offset()),
        Op::Param | Op::Result => format!(".{}", node.index()),
        _ => String::new(),
    };
    format!("{result}{}{detail} {}", node.op, body.operands(node).iter().map(operand).collect::<Vec<_>>().join(", "))
        .trim_end()
        .into()
}
