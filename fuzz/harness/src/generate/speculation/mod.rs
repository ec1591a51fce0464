//! Speculative code, as JITs for dynamic languages and emulators write it: tagged values, counted loops full of checks,
//! temporary objects and guest flags.
//!
//! A *region* is one statement of such code. It knows the value of each counter on each trip, so it can write a check
//! that only just holds, or that fails on a trip of its choice. Any other statement can stand inside it.

mod arrays;
mod checks;
mod exits;
mod flags;
mod locals;
mod loops;
mod objects;
mod scheme;
mod tally;
mod trips;

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use ir_core::{Node, Op, Probability, Type, Value};

use self::arrays::Array;
use self::exits::Exit;
use self::flags::Flags;
use self::locals::Local;
use self::objects::References;
pub(super) use self::objects::Runtime;
pub(crate) use self::objects::{LINK, OBJECT_SIZE, OBJECTS};
pub(super) use self::scheme::Scheme;
use self::trips::{Known, Source};
use super::function::{Function, Label};
use super::signatures::Effects;

/// What a region does next.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Check,
    Element,
    Field,
    Local,
    Comparison,
    Overflow,
    Object,
    Flags,
    Disturb,
    Branch,
    SlowPath,
    Break,
    Loop,
    Ordinary,
}

impl Step {
    /// Every step, once for each time that it should be drawn.
    const ALL: [Step; 26] = {
        use Step::*;
        [
            Check, Element, Local, Check, Element, Local, Check, Element, Local, Comparison, Comparison, Overflow,
            Object, Object, Field, Field, Flags, Disturb, Branch, Branch, SlowPath, SlowPath, Break, Loop, Loop,
            Ordinary,
        ]
    };
}

struct Region<'f, 'p, 'a> {
    f: &'f mut Function<'p, 'a>,
    scheme: Scheme,
    /// The type of integers.
    int: Type,
    steps: Vec<Step>,
    exit_kinds: Vec<Exit>,
    /// Once in how many times something is written so that a check fails.
    risk: usize,
    /// The end of the region, and of each loop around the current place.
    ends: Vec<Label>,
    /// The counters and invariants in scope.
    sources: Vec<Source>,
    known: HashMap<Value, Known>,
    /// For each time that the current place can run, the value of each counter.
    trips: Vec<Vec<u128>>,
    /// How many counters are in scope.
    counters: usize,
    locals: Vec<Local>,
    arrays: Vec<Array>,
    flags: Option<Flags>,
    references: Option<References>,
    nesting: usize,
}

impl<'p, 'a> Deref for Region<'_, 'p, 'a> {
    type Target = Function<'p, 'a>;

    fn deref(&self) -> &Self::Target {
        self.f
    }
}

impl DerefMut for Region<'_, '_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.f
    }
}

impl Function<'_, '_> {
    pub(super) fn speculate(&mut self) {
        if self.effects != Effects::Any {
            return self.counted_loop();
        }
        let choices = &mut self.program.choices;
        let scheme = *self.program.scheme.get_or_insert_with(|| Scheme::new(choices));
        let (steps, risk) = (choices.subset(&Step::ALL, 5), choices.pick(&[250, 40, 15, 6]));
        let (exit_kinds, end, outer) = (self.exit_kinds(), self.label(), self.carried.len());
        let mut region = Region {
            f: self,
            scheme,
            int: scheme.payload,
            steps,
            exit_kinds,
            risk,
            ends: vec![end],
            sources: Vec::new(),
            known: HashMap::new(),
            trips: vec![Vec::new()],
            counters: 0,
            locals: Vec::new(),
            arrays: Vec::new(),
            flags: None,
            references: None,
            nesting: 0,
        };
        region.write();
        self.jump(end);
        self.start(end);
        self.carried.truncate(outer);
    }
}

impl Region<'_, '_, '_> {
    fn write(&mut self) {
        self.declare_invariants();
        self.declare_locals();
        if self.has(Step::Element) || self.has(Step::Field) || self.has(Step::Disturb) {
            self.declare_arrays();
        }
        if self.has(Step::Flags) {
            self.declare_flags();
        }
        if self.has(Step::Object) {
            self.declare_references();
        }
        // An exit from among the declarations has nothing to observe. Later ones come here.
        let (end, declared) = (self.label(), self.sources.len());
        let last = std::mem::replace(&mut self.ends[0], end);
        for _ in 0..self.pick(&[0, 0, 1, 3]) {
            self.step();
        }
        if self.one_in(6) {
            self.some_steps()
        } else {
            self.checked_loop()
        }
        if self.one_in(3) {
            self.step();
        }
        self.jump(end);
        self.start(end);
        self.ends[0] = last;
        self.sources.truncate(declared);
        self.observe_locals();
        self.observe_flags();
        self.observe_references();
    }

    fn has(&self, step: Step) -> bool {
        self.steps.contains(&step)
    }

    fn takes_risk(&mut self) -> bool {
        self.f.one_in(self.risk)
    }

    /// Adds a carried value, and returns its position.
    fn carry(&mut self, first: Value) -> usize {
        self.carried.push(first);
        self.carried.len() - 1
    }

    fn step(&mut self) {
        let can_nest = self.nesting < 3 && !self.is_spent();
        match self.f.pick(&self.steps) {
            Step::Element => self.access_element(),
            Step::Field => self.step_field(),
            Step::Local => self.change_local(),
            Step::Comparison => self.observe_comparison(),
            Step::Overflow => self.checked_term(),
            Step::Object => self.use_objects(),
            Step::Flags => self.use_flags(can_nest),
            Step::Disturb => self.disturb_array(),
            Step::Branch if can_nest => {
                let condition = self.some_condition();
                self.either(condition, Self::some_steps);
            }
            Step::SlowPath if can_nest => self.slow_path(),
            Step::Break => {
                let (goes_on, end) = (self.likely_comparison(), self.f.program.choices.recent(&self.ends));
                self.leave_unless(goes_on, end.expect("the region has an end"));
            }
            Step::Loop if can_nest => self.checked_loop(),
            Step::Ordinary => self.statements(),
            _ => self.check_comparison(),
        }
    }

    fn some_steps(&mut self) {
        let outer = self.sources.len();
        self.nesting += 1;
        for _ in 0..self.pick(&[2, 1, 3, 5]) {
            self.step();
        }
        self.nesting -= 1;
        self.sources.truncate(outer);
    }

    /// Writes an arm for when the condition holds, and at times another for when it does not.
    fn either(&mut self, condition: Value, arm: fn(&mut Self)) {
        let (yes, no, after) = (self.label(), self.label(), self.label());
        self.branch(condition, yes, no);
        for label in [yes, no] {
            self.start(label);
            if label == yes || self.one_in(3) {
                arm(self);
            }
            self.jump(after);
        }
        self.start(after);
    }

    /// Writes an arm that is said to be rare, and that rejoins. One or two conditions lead to it.
    fn slow_path(&mut self) {
        let (slow, after) = (self.label(), self.label());
        for _ in 0..self.pick(&[1, 1, 2]) {
            let holds = if self.one_in(2) { self.likely_comparison() } else { self.some_condition() };
            let next = self.label();
            let branch = Node::new(Op::Branch, Type::Void, &[holds]).with_probability(Probability::LIKELY);
            self.terminate(branch, &[next, slow]);
            self.start(next);
        }
        if self.one_in(2) {
            self.change_local();
        }
        self.jump(after);
        self.start(slow);
        if self.one_in(2) {
            self.observe_references()
        } else {
            self.some_steps()
        }
        self.jump(after);
        self.start(after);
    }

    fn leave_unless(&mut self, goes_on: Value, end: Label) {
        let next = self.label();
        self.branch(goes_on, next, end);
        self.start(next);
    }
}
