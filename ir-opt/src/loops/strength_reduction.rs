//! Strength reduction: in an address, the product of a counter and a fixed value, as in `a[i * n + j]`, becomes a sum that
//! each trip adds to. Products by constants stay, since addressing modes and the vectorizer take those as they are.

use ir_core::{Body, Draft, MemFlags, Node, NodeWriter, Op, Type, Value};
use smallvec::SmallVec;

use super::induction::InductionVariables;
use super::scan::Scan;
use crate::dependence::latency;

/// Each takes another register.
const MAX_PRODUCTS: usize = 3;

/// Returns whether it has changed the loop.
pub(super) fn run(draft: &mut Draft, scan: &Scan, induction: &mut InductionVariables, word: Type) -> bool {
    let body = draft.body();
    let &[_, latch] = body.predecessors(scan.header) else { return false };
    let is_product = |&value: &Value| body[value].op == Op::Mul && body.constant(body[value].b()).is_none();
    let is_in_address = |&product: &Value| {
        let mut accesses = scan.loads.iter().chain(scan.stores.iter().map(|(store, _)| store));
        accesses.any(|&access| latency(body, body[access].a(), product).is_some())
    };
    let products = scan.blocks.iter().flat_map(|&block| body.values(block)).filter(is_product);
    let mut products: SmallVec<[_; MAX_PRODUCTS]> =
        products.take(4 * MAX_PRODUCTS).filter(is_in_address).take(MAX_PRODUCTS).collect();
    if products.is_empty() {
        return false;
    }
    induction.compute(body, scan.header..=latch, |_| false);
    products.retain(|&mut product| factors(body, induction, product).is_some());
    if products.is_empty() {
        return false;
    }

    induction.copy_first_trip(draft);
    let mut sums = SmallVec::<[[Value; 2]; MAX_PRODUCTS]>::new();
    for product in products {
        let (node, (stride, fixed)) =
            (draft.body()[product], factors(draft.body(), induction, product).expect("it has"));
        let [a, b, fixed] = [node.a(), node.b(), fixed].map(|it| induction.copy_of(draft.body(), it));
        let (variable, first) = (draft.variable(node.ty, word), draft.binary(Op::Mul, a, b));
        draft.assign(variable, first);
        draft.replace(product, Node::load(node.ty, variable, 0, MemFlags::default()));
        sums.push([variable, draft.binary_const(Op::Mul, fixed, stride as u128)]);
    }
    draft.insert_on(draft.edge(scan.preheader, 0));
    for [variable, step] in sums {
        let current = draft.read(variable, draft.ty(step));
        let next = draft.binary(Op::Add, current, step);
        draft.assign(variable, next);
    }
    draft.insert_on(draft.edge(latch, 0));
    true
}

/// The stride of the factor that changes, and the other factor.
fn factors(body: &Body, induction: &InductionVariables, product: Value) -> Option<(i64, Value)> {
    let (a, b) = (body[product].a(), body[product].b());
    match (induction.of(body, a)?, induction.of(body, b)?) {
        (0, 0) => None,
        (stride, 0) => Some((stride, b)),
        (0, stride) => Some((stride, a)),
        _ => None,
    }
}
