//! Reads a statement without parsing it, if it differs from an earlier one only in its numbers.
//!
//! A printed file has one or two thousand *shapes* of statement, such as `int32_t d_## = ADD(d_##, c_#);`. The parser
//! notes the *holes* in each statement that it takes: the digits that could have been others. [`pattern`] finds the
//! shape of a later statement with a few vector compares, [`digits`] reads its holes four at a time, and the statement
//! is a copy of the first with those filled in. So nothing here decides what is valid, or reports an error.

mod digits;
mod pattern;

use std::ops::Range;

use ir_core::{AliasClass, Span};
use wide::i32x4;

use self::digits::Digits;
use self::pattern::{Pattern, Window};
use super::Reader;
use super::graph::{Graph, Statement};
use super::names::{Name, Names, PREFIX_BITS};
use super::statement::ForwardReference;
use crate::syntax::continues_name;

const BUCKETS: usize = 1 << 13;
/// These bound the memory and the time of a look-up, whatever a file holds.
const MAX_SHAPES: usize = 1 << 14;
const MAX_SHAPES_IN_BUCKET: usize = 6;
const MAX_OPERANDS: u32 = 16;

/// Digits of a statement, by their place in the text.
pub(super) struct Hole {
    pub digits: Range<usize>,
    pub meaning: Meaning,
}

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    /// They end a name that the statement gets.
    Name(Name),
    /// They end the name that is the operand at a position of the graph's.
    Reference(Name, usize),
    /// They are the operand at a position, as far as they fit a mask.
    Number(usize, u32),
    /// They are an alias class.
    Class,
    /// They do not matter.
    Ignored,
}

/// How to make four operands.
#[derive(Clone, Copy, Default)]
struct Operands {
    digits: Digits,
    /// For a name, all ones, and its stem.
    is_name: i32x4,
    stems: i32x4,
    /// For a number, its mask.
    masks: i32x4,
    /// What is not a hole.
    fixed: i32x4,
}

#[repr(C, align(64))]
struct Shape {
    pattern: Pattern,
    /// The first name, the last name and the alias class.
    head: Digits,
    stems: [u32; 2],
    operands: Operands,
    /// The operands after the first four, in [`Shapes::more_operands`].
    more_operands: Span,
    /// Its offset counts from the start of the shape.
    statement: Statement,
    /// The next shape in its bucket.
    next: u16,
}

const NO_SHAPE: u16 = u16::MAX;

#[derive(Default)]
pub(super) struct Shapes {
    /// Empty until the first shape is learned.
    buckets: Vec<u16>,
    shapes: Vec<Shape>,
    more_operands: Vec<Operands>,
    /// The operands of the shape that is being learned.
    groups: Vec<Operands>,
    /// The holes of the statement that is being parsed.
    pub holes: Vec<Hole>,
    /// Whether that statement is more than a copy could be, as one that adds a layout is.
    pub is_unique: bool,
}

impl Shapes {
    pub fn forget(&mut self) {
        self.buckets.clear();
        self.shapes.clear();
        self.more_operands.clear();
    }

    /// Remembers the last statement of the graph, which the parser has taken from `place`.
    pub fn learn(&mut self, text: &[u8], place: Range<usize>, graph: &Graph) -> Option<()> {
        let window = Window::at(text, place.start)
            .filter(|_| !self.is_unique && place.len() <= pattern::MAX_LENGTH && self.shapes.len() < MAX_SHAPES)?;
        self.buckets.resize(BUCKETS, NO_SHAPE);
        let bucket = window.hash().0 % BUCKETS;
        let mut last = None;
        for (count, (number, shape)) in (1..).zip(self.bucket(self.buckets[bucket])) {
            last = Some(number).filter(|_| count < MAX_SHAPES_IN_BUCKET && !shape.pattern.matches(window));
            last?;
        }
        let shape = self.describe(window, place, graph)?;
        *last.map_or(&mut self.buckets[bucket], |last| &mut self.shapes[usize::from(last)].next) =
            self.shapes.len() as u16;
        self.shapes.push(shape);
        Some(())
    }

    /// The buckets of the next statements, as far as they have any. Looking ahead like this lets the loads of many
    /// shapes overlap.
    #[inline(never)]
    fn guess<'g>(&self, text: &[u8], mut start: usize, guesses: &'g mut [u16]) -> &'g [u16] {
        let Some(buckets) = self.buckets.first_chunk::<BUCKETS>() else { return &[] };
        let (mut count, mut touched) = (0, 0);
        while let (Some(window), Some(guess)) = (Window::at(text, start), guesses.get_mut(count)) {
            let (hash, length) = window.hash();
            *guess = buckets[hash % BUCKETS];
            let Some(shape) = self.shapes.get(usize::from(*guess)) else { break };
            (count, touched) = (count + 1, touched ^ shape.pattern.touch());
            let Some(length) = length else { break };
            start += length;
        }
        std::hint::black_box(touched);
        &guesses[..count]
    }

    #[inline(always)]
    fn bucket(&self, mut next: u16) -> impl Iterator<Item = (u16, &Shape)> {
        std::iter::from_fn(move || {
            let shape = self.shapes.get(usize::from(next))?;
            Some((std::mem::replace(&mut next, shape.next), shape))
        })
    }

    fn describe(&mut self, window: Window<'_>, place: Range<usize>, graph: &Graph) -> Option<Shape> {
        let mut statement = *graph.statements.last()?.1;
        statement.offset -= place.start as u32;
        let mut pattern = Pattern::new(window, place.len()).filter(|_| statement.operands.len <= MAX_OPERANDS)?;
        let (mut head, mut stems, mut names) = (Digits::default(), [0; 2], 0);
        let groups = &mut self.groups;
        groups.clear();
        groups.resize((statement.operands.len as usize).div_ceil(4).max(1), Operands::default());
        for (position, &operand) in graph.operands[statement.operands.range()].iter().enumerate() {
            groups[position / 4].fixed.as_mut_array()[position % 4] = operand as i32;
        }
        for &Hole { ref digits, meaning } in &self.holes {
            let digits = digits.start - place.start..digits.end - place.start;
            pattern.allow_digits(digits.clone(), matches!(meaning, Meaning::Name(_) | Meaning::Reference(..)));
            let (position, name, mask) = match meaning {
                Meaning::Name(name) => {
                    (names..2).try_for_each(|lane| {
                        head.set(lane, digits.clone()).map(|()| stems[lane] = name.stem() as u32)
                    })?;
                    names += 1;
                    continue;
                }
                Meaning::Class => {
                    head.set(2, digits)?;
                    continue;
                }
                Meaning::Ignored => continue,
                Meaning::Reference(name, position) => (position, Some(name), 0),
                Meaning::Number(position, mask) => (position, None, mask),
            };
            let position = position - statement.operands.start as usize;
            let (group, lane) = (&mut groups[position / 4], position % 4);
            group.digits.set(lane, digits)?;
            group.is_name.as_mut_array()[lane] = -i32::from(name.is_some());
            group.stems.as_mut_array()[lane] = name.map_or(0, |name| name.stem() as i32);
            group.masks.as_mut_array()[lane] = mask as i32;
            group.fixed.as_mut_array()[lane] = 0;
        }
        Some(Shape {
            pattern,
            head,
            stems,
            operands: groups[0],
            more_operands: Span::append(&mut self.more_operands, groups[1..].iter().copied()),
            statement,
            next: NO_SHAPE,
        })
    }
}

impl Reader<'_> {
    /// Takes statements for as long as their shapes are known and their names are new.
    pub(super) fn familiar_statements(&mut self) {
        let Reader { scanner, shapes, names, graph, forward_references, symbols, .. } = self;
        let mut guesses = [NO_SHAPE; 32];
        loop {
            let start = scanner.position;
            let guessed = shapes.guess(scanner.text, start, &mut guesses);
            let mut taker = Taker { shapes, names, classes: &symbols.classes, graph, forward_references };
            if taker.take(scanner.text, &mut scanner.position, guessed).is_none() || scanner.position == start {
                return;
            }
        }
    }
}

/// The parts of the reader that a copied statement needs.
struct Taker<'a, 't> {
    shapes: &'a Shapes,
    names: &'a mut Names<'t>,
    classes: &'a [AliasClass; AliasClass::LIMIT],
    graph: &'a mut Graph,
    forward_references: &'a mut Vec<ForwardReference>,
}

impl Taker<'_, '_> {
    /// Takes a statement for each guess, or fails at the first that is not in the bucket that was guessed.
    #[inline(never)]
    fn take(&mut self, text: &[u8], position: &mut usize, guesses: &[u16]) -> Option<()> {
        let Taker { shapes, names, classes, graph, forward_references } = self;
        // The length is a power of two, so masking an index that is known to be within it spares the bounds check.
        let last_name = names.statements.len().min(names.numbered_limit).checked_sub(1)? as u32 as usize;
        let (base, named) = (names.base, &mut names.statements[..=last_name]);
        for &guess in guesses {
            let (start, window) = (*position, Window::at(text, *position)?);
            let (_, shape) = shapes.bucket(guess).find(|(_, shape)| shape.pattern.matches(window))?;

            let [first, last, class, _] = shape.head.read(window).to_array().map(|number| number as u32);
            let [first, last] = [(first, shape.stems[0]), (last, shape.stems[1])]
                .map(|(number, stem)| (number << PREFIX_BITS | stem) as usize);
            let is_free = |name: usize| named.get(name).is_some_and(|&statement| statement <= base);
            let class = *classes.get(class as usize).filter(|_| is_free(first) && is_free(last))?;
            let number = base + graph.statements.len() as u32;
            (named[first], named[last]) = (number, number);

            let first_operand = graph.operands.len();
            let mut add_operands = |operands: &Operands| {
                let numbers = operands.digits.read(window);
                let names = numbers << PREFIX_BITS & operands.is_name | operands.stems;
                let statements = names.to_array().map(|name| named[(name as u32 & last_name as u32) as usize] as i32);
                let ids = i32x4::from_array(statements) - base as i32;
                let unknown = ((i32x4::ONE.simd_gt(ids) | names.simd_gt(i32x4::splat(last_name as i32)))
                    & operands.is_name)
                    .to_bitmask();
                if unknown != 0 {
                    note_forward_references(
                        forward_references,
                        &operands.digits,
                        unknown,
                        text,
                        start,
                        graph.operands.len(),
                    );
                }
                let operands = ids & operands.is_name | numbers & operands.masks | operands.fixed;
                graph.operands.extend_from_slice(&operands.to_array().map(|operand| operand as u32));
            };
            let (mut operands, mut more) = (&shape.operands, shape.more_operands.range());
            loop {
                add_operands(operands);
                let Some(next) = more.next() else { break };
                operands = &shapes.more_operands[next];
            }

            let (like, statement) = (&shape.statement, graph.add(&shape.statement));
            statement.memory = like.memory.in_class(class);
            statement.offset = like.offset + start as u32;
            statement.operands.start = first_operand as u32;
            *position = start + shape.pattern.length();
        }
        Some(())
    }
}

/// Notes the operands that have a bit in `lanes`, in a statement that begins at `start`.
#[cold]
fn note_forward_references(
    to: &mut Vec<ForwardReference>,
    digits: &Digits,
    lanes: u32,
    text: &[u8],
    start: usize,
    first: usize,
) {
    for lane in (0..4).filter(|lane| lanes >> lane & 1 != 0) {
        let before = text[..start + digits.end(lane)].iter().rposition(|&byte| !continues_name(byte));
        to.push(ForwardReference { operand: first + lane, offset: before.map_or(0, |before| before as u32 + 1) });
    }
}
