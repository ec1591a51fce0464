//! Finds the fold rules by trying them, and checks each on all 8-bit operands.
//!
//! It folds every expression of one or two levels over `x`, `y` and constants. A rule has looked into an operand if
//! the result changes when that operand is hidden behind an `Opaque`. Only then, or for a single operation, does the
//! expression show anything new, and it is evaluated before and after for every `x` and `y`. No list of rules is
//! kept, so a new rule is covered as soon as it exists.

use std::collections::HashSet;

use ir_core::eval::{Outcome, eval};
use ir_core::{Body, Emitter, EntityRef, IntCond, NoWrap, Node, Op, OpClass, SigRef, Type, Typing, Value};

/// The types that take part. `I16` only comes of extending.
const TYPES: [Type; 3] = [Type::I8, Type::Bool, Type::I16];
/// The constants that are tried in expressions of two levels.
const BOUNDARIES: [u64; 13] = [1, 0, 2, 3, 7, 8, 12, 0x0f, 0x7f, 0x80, 0x81, 0xfe, 0xff];

/// What was checked.
#[derive(Debug, Default)]
pub struct Tally {
    /// The expressions that were folded.
    pub folded: u64,
    /// Those that were then evaluated on all operands.
    pub evaluated: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Tree {
    /// The variable of a number: `x` and `y` are 8-bit integers, and the third is a `Bool`.
    Variable(u32),
    Constant(Type, u64),
    /// An operation by its position in the list of forms.
    Apply(usize, Vec<Tree>),
}

const VARIABLES: [Type; 3] = [Type::I8, Type::I8, Type::Bool];

/// An operation with its attributes, and the types of its operands.
type Form = (Node, Vec<Type>);

fn forms() -> Vec<Form> {
    let mut forms = Vec::new();
    for &op in Op::ALL.iter().filter(|op| matches!(op.class(), OpClass::Pure | OpClass::Partial)) {
        let arity = op.arity().unwrap_or(0);
        for ty in TYPES {
            let (node, test) = (Node::new(op, ty, &[]), Node::new(op, Type::Bool, &[]));
            let operands = [ty, ty, Type::Bool][..arity].to_vec();
            match (op, op.typing()) {
                _ if op.has_no_wrap() && ty.is_int() => {
                    let promises = [NoWrap::empty(), NoWrap::SIGNED, NoWrap::UNSIGNED];
                    forms.extend(promises.map(|promise| (node.with_no_wrap(promise), operands.clone())));
                }
                (_, Typing::Int | Typing::Shift | Typing::Carry) if ty.is_int() => forms.push((node, operands)),
                (_, Typing::Logic) => forms.push((node, operands)),
                (_, Typing::IntTest) if ty.is_int() => forms.push((test, operands)),
                (Op::ICmp, _) => {
                    let conds = if ty.is_int() { IntCond::ALL } else { &IntCond::ALL[..2] };
                    forms.extend(conds.iter().map(|&cond| (test.with_int_cond(cond), operands.clone())));
                }
                (Op::Select, _) => forms.push((node, vec![Type::Bool, ty, ty])),
                (Op::Sext | Op::Zext | Op::Trunc, _) => {
                    let fits = |&from: &Type| {
                        if op == Op::Trunc {
                            from.bits() > ty.bits()
                        } else {
                            from.bits() < ty.bits() && (op == Op::Zext || from.is_int())
                        }
                    };
                    forms.extend(TYPES.into_iter().filter(fits).map(|from| (node, vec![from])));
                }
                _ => {}
            }
        }
    }
    forms
}

/// Every way to pick one item from each list.
fn product(lists: &[Vec<Tree>]) -> impl Iterator<Item = Vec<Tree>> {
    (0..lists.iter().map(Vec::len).product()).map(move |mut rest: usize| {
        let pick = |list: &Vec<Tree>| {
            let tree = list[rest % list.len()].clone();
            rest /= list.len();
            tree
        };
        lists.iter().map(pick).collect()
    })
}

/// Checks every rule. Expressions of one level get every `x`, `y` and constant. Those of two get every `x`, but only
/// boundary values for constants and for `y`, unless the check `is_thorough`: then they get every `y`, and every
/// constant wherever a rule has applied to a boundary value.
pub fn check(is_thorough: bool) -> Result<Tally, String> {
    let mut checker = Checker { forms: forms(), out: Emitter::default(), is_thorough, tally: Tally::default() };
    let forms = checker.forms.clone();
    let every_byte: Vec<u64> = (0..256).collect();

    let mut inner: Vec<(Type, Tree)> = Vec::new();
    for (form, (node, types)) in forms.iter().enumerate() {
        if !types.contains(&Type::I16) {
            let constants = if types.len() == 3 { &BOUNDARIES[..] } else { &every_byte };
            for operands in product(&types.iter().map(|&ty| leaves(ty, constants)).collect::<Vec<_>>()) {
                checker.check(&Tree::Apply(form, operands))?;
            }
            let constants = if types.len() == 3 { &BOUNDARIES[..3] } else { &BOUNDARIES };
            let lists: Vec<_> = types.iter().map(|&ty| leaves(ty, constants)).collect();
            let trees = product(&lists).map(|operands| Tree::Apply(form, operands));
            // What folds by itself is another of these, or simpler.
            inner.extend(trees.filter(|tree| checker.is_canonical(tree)).map(|tree| (node.ty, tree)));
        }
    }

    let mut shapes = HashSet::new();
    for (form, (_, types)) in forms.iter().enumerate() {
        let of_type = |ty: Type| inner.iter().filter(move |(its, _)| *its == ty).map(|(_, tree)| tree.clone());
        let constants = if types.len() == 3 { &BOUNDARIES[..2] } else { &BOUNDARIES };
        let mut choices: Vec<Vec<Vec<Tree>>> = (0..types.len())
            .map(|deep| {
                types
                    .iter()
                    .enumerate()
                    .map(|(i, &ty)| if i == deep { of_type(ty).collect() } else { leaves(ty, constants) })
                    .collect()
            })
            .collect();
        if let [a, b] = types[..] {
            choices.push([a, b].map(|ty| of_type(ty).filter(|tree| constant_count(tree) == 0).collect()).into());
        }
        for operands in choices.iter().flat_map(|lists| product(lists)) {
            let tree = Tree::Apply(form, operands);
            if checker.check(&tree)? && is_thorough {
                shapes.insert(with_constants(&tree, &mut std::iter::repeat(0)));
            }
        }
    }
    for shape in shapes.iter().filter(|shape| (1..=2).contains(&constant_count(shape))) {
        for bytes in 0..1u64 << (8 * constant_count(shape)) {
            checker.check(&with_constants(shape, &mut [bytes & 0xff, bytes >> 8].into_iter()))?;
        }
    }
    Ok(checker.tally)
}

fn leaves(ty: Type, bytes: &[u64]) -> Vec<Tree> {
    let variables = (0..).zip(VARIABLES).filter(|&(_, its)| its == ty).map(|(number, _)| Tree::Variable(number));
    let constants: Vec<u64> = match ty {
        Type::Bool => vec![0, 1],
        Type::I8 => bytes.to_vec(),
        _ => bytes.iter().flat_map(|&byte| [byte, byte | 0xff00]).chain([0x100, 0x7fff, 0x8000]).collect(),
    };
    variables.chain(constants.into_iter().map(|bits| Tree::Constant(ty, bits))).collect()
}

/// How many 8-bit constants a tree has.
fn constant_count(tree: &Tree) -> usize {
    match tree {
        Tree::Apply(_, operands) => operands.iter().map(constant_count).sum(),
        leaf => matches!(leaf, Tree::Constant(Type::I8, _)).into(),
    }
}

fn with_constants(tree: &Tree, bytes: &mut dyn Iterator<Item = u64>) -> Tree {
    match tree {
        Tree::Apply(form, operands) => {
            Tree::Apply(*form, operands.iter().map(|operand| with_constants(operand, bytes)).collect())
        }
        Tree::Constant(Type::I8, _) => Tree::Constant(Type::I8, bytes.next().unwrap_or(0)),
        leaf => leaf.clone(),
    }
}

/// How a tree is written.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Plain,
    Folded,
    /// Folded, with what is below the top hidden from it.
    Blind,
}

struct Checker {
    forms: Vec<Form>,
    out: Emitter,
    is_thorough: bool,
    tally: Tally,
}

impl Checker {
    fn begin(&mut self) {
        self.out.begin(SigRef::default());
        for (number, ty) in (0..).zip(VARIABLES) {
            self.out.push(Node::new(Op::Param, ty, &[]).with_index(number));
        }
    }

    fn write(&mut self, tree: &Tree, mode: Mode) -> Value {
        let (form, operands) = match *tree {
            Tree::Variable(number) => return Value::from_u32(number),
            Tree::Constant(ty, bits) => return self.out.constant(ty, bits.into()),
            Tree::Apply(form, ref operands) => (form, operands),
        };
        let mut operands = operands.iter();
        let node = self.forms[form].0.map_operands(|_| {
            let operand = operands.next().expect("the form has as many");
            let value = self.write(operand, if mode == Mode::Plain { mode } else { Mode::Folded });
            let is_hidden = mode == Mode::Blind && matches!(operand, Tree::Apply(..));
            if is_hidden { self.out.push(Node::new(Op::Opaque, self.out.body().ty(value), &[value])) } else { value }
        });
        if mode == Mode::Plain { self.out.push(node) } else { self.out.emit(node) }
    }

    fn is_canonical(&mut self, tree: &Tree) -> bool {
        self.begin();
        let (plain, folded) = (self.write(tree, Mode::Plain), self.write(tree, Mode::Folded));
        is_same(self.out.body(), plain, folded, false)
    }

    /// Checks an expression, and says whether it has shown a rule.
    fn check(&mut self, tree: &Tree) -> Result<bool, String> {
        self.tally.folded += 1;
        self.begin();
        let is_deep = matches!(tree, Tree::Apply(_, operands) if operands.iter().any(|operand| matches!(operand, Tree::Apply(..))));
        let folded = self.write(tree, Mode::Folded);
        let known = self.write(tree, if is_deep { Mode::Blind } else { Mode::Plain });
        if is_same(self.out.body(), folded, known, is_deep) {
            return Ok(false);
        }
        self.tally.evaluated += 1;
        let plain = self.write(tree, Mode::Plain);
        let body = self.out.body();
        let counts: [u128; 3] =
            std::array::from_fn(|i| if uses(body, plain, Value::new(i)) { VARIABLES[i].mask() + 1 } else { 1 });
        let takes_every_y = self.is_thorough || !is_deep || counts[0] == 1;
        let ys = || (0..counts[1]).filter(|&y| takes_every_y || BOUNDARIES.contains(&(y as u64)));
        for variables in (0..counts[2]).flat_map(|p| ys().flat_map(move |y| (0..counts[0]).map(move |x| [x, y, p]))) {
            let (before, after) = (compute(body, plain, &variables), compute(body, folded, &variables));
            let is_right = match before {
                Outcome::Value(_) => after == before,
                Outcome::Unspecified(_) => !matches!(after, Outcome::Undefined(_)),
                Outcome::Undefined(_) => true,
            };
            if !is_right || body.ty(plain) != body.ty(folded) {
                let (plain, folded) = (describe(body, plain), describe(body, folded));
                return Err(format!(
                    "{plain} folds to {folded}, but [x, y, p] = {variables:?} gives {before:?} and {after:?}"
                ));
            }
        }
        Ok(true)
    }
}

/// Whether two values are the same expression, looking through `Opaque`, and with `in_any_order` also past the order
/// of the operands of a commutative operation.
fn is_same(body: &Body, a: Value, b: Value, in_any_order: bool) -> bool {
    let [a, b] = [a, b].map(|value| if body[value].op == Op::Opaque { body[value].a() } else { value });
    let (x, y) = (&body[a], &body[b]);
    let matches = |y: &Node| {
        let bare = |node: &Node| node.map_operands(|_| Value::default());
        bare(x) == bare(y)
            && body.operands(x).iter().zip(body.operands(y)).all(|(&a, &b)| is_same(body, a, b, in_any_order))
    };
    let swapped = || {
        let mut operands = [y.b(), y.a(), y.c()].into_iter();
        let node = y.map_operands(|_| operands.next().expect("there are at most three"));
        if y.op == Op::ICmp { node.with_int_cond(y.int_cond().swapped()) } else { node }
    };
    a == b || matches(y) || (in_any_order && (y.op.is_commutative() || y.op == Op::ICmp) && matches(&swapped()))
}

fn uses(body: &Body, value: Value, variable: Value) -> bool {
    value == variable || body.operands(&body[value]).iter().any(|&operand| uses(body, operand, variable))
}

/// The value of an expression. What is computed from an unspecified value is unspecified, unless it cannot matter.
fn compute(body: &Body, value: Value, variables: &[u128; 3]) -> Outcome {
    let node = &body[value];
    match node.op {
        Op::Param => return Outcome::Value(variables[value.index()]),
        Op::Const => return Outcome::Value(node.bits().into()),
        _ => {}
    }
    let (mut operands, mut is_known) = ([0; 3], [true; 3]);
    for (i, &operand) in body.operands(node).iter().enumerate() {
        (operands[i], is_known[i]) = match compute(body, operand, variables) {
            Outcome::Value(bits) => (bits, true),
            Outcome::Unspecified(bits) => (bits, false),
            undefined => return undefined,
        };
    }
    let decides = |bits| (0..2).any(|i| is_known[i] && operands[i] == bits);
    let is_specified = match node.op {
        Op::Select => is_known[0] && is_known[2 - operands[0] as usize],
        Op::And if decides(0) => true,
        Op::Or if decides(node.ty.mask()) => true,
        _ => is_known == [true; 3],
    };
    match eval(node, body.ty(node.a()), operands) {
        Outcome::Value(bits) if !is_specified => Outcome::Unspecified(bits),
        outcome => outcome,
    }
}

fn describe(body: &Body, value: Value) -> String {
    let node = &body[value];
    let attribute = match node.op {
        Op::Param => return ["x", "y", "p"][value.index()].into(),
        Op::Const => return format!("{:#x}", node.bits()),
        Op::ICmp => format!(" {}", node.int_cond()),
        op if op.has_no_wrap() && !node.no_wrap().is_empty() => format!(" {:?}", node.no_wrap()),
        _ => String::new(),
    };
    let operands: Vec<String> = body.operands(node).iter().map(|&operand| describe(body, operand)).collect();
    format!("{}.{}{attribute}({})", node.op, node.ty, operands.join(", "))
}
