//! What the import keeps, how it joins files, and what it refuses. `ir-cli` tests that the imported code runs right.

mod errors;
mod facts;
mod linking;

use ir_core::{Module, Node, Op, Type};

fn read_all(texts: &[&str]) -> Result<Module, ir_llvm::SourceError> {
    let mut module = Module::new(Type::I64);
    texts.iter().try_for_each(|text| ir_llvm::read(&mut module, "test.ll", text.as_bytes()))?;
    Ok(module)
}

#[track_caller]
fn import(texts: &[&str]) -> Module {
    read_all(texts).unwrap_or_else(|error| panic!("{error}"))
}

/// The nodes of a function that have an operation, in order.
fn nodes(module: &Module, function: &str, op: Op) -> Vec<Node> {
    let body = module.body(module.find(function).unwrap()).unwrap();
    body.nodes().iter().copied().filter(|node| node.op == op).collect()
}
