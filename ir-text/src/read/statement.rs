//! Parses the statements of a body into a graph.

use ir_core::{Body, Span, Type};

use super::graph::{Id, Statement};
use super::quick::{Opening, Rest};
use super::scanner::{Keyword, Token};
use super::{Fault, Reader, Result};
use crate::syntax::{Opcode, Role, TextType, Yields};

/// The largest number that can be an operand.
pub(super) const MAX_NUMBER: u32 = i32::MAX as u32;
/// The most operands that `/N` can announce and the statement leave out.
const MAX_OMITTED: usize = 512;

/// An operand that names a statement further down.
pub(super) struct ForwardReference<'a> {
    /// Its position in the graph's operands.
    operand: usize,
    name: Token<'a>,
}

impl<'a> Reader<'a> {
    /// Takes a body with its braces.
    pub(super) fn statements(&mut self) -> Result<()> {
        self.statement_base += self.graph.statements.len() as u32;
        self.graph.clear();
        self.scanner.expect(b'{')?;
        loop {
            self.quick_statements()?;
            if self.scanner.peek() == b'}' {
                break;
            }
            self.statement()?;
        }
        self.scanner.position += 1;

        for ForwardReference { operand, name } in self.forward_references.drain(..) {
            let statement =
                self.names.entry(&name.spelling).checked_sub(self.statement_base).filter(|&statement| statement > 0);
            self.graph.operands[operand] = statement.ok_or_else(|| name.fault("is not defined"))?;
        }
        Ok(())
    }

    /// Takes statements for as long as their left sides are ordinary.
    fn quick_statements(&mut self) -> Result<()> {
        let mut rest = Rest(self.scanner.rest());
        loop {
            let start = rest.skip(b"\n\t").unwrap_or_else(|| {
                self.scanner.resume(rest);
                self.scanner.peek();
                Rest(self.scanner.rest())
            });
            let Some((ty, has_two_names, right_side)) = self.quick_left_side(start) else {
                self.scanner.resume(start);
                return Ok(());
            };
            rest = self.right_side(right_side, ty, has_two_names)?;
        }
    }

    /// Takes any statement.
    #[inline(never)]
    fn statement(&mut self) -> Result<()> {
        let mut names = [Some(self.scanner.word("a statement or `}`")?), None];
        let first = names[0].as_ref().expect("it was just read");
        let mut ty = TextType::VOID;
        match self.scanner.keyword(first) {
            _ if first.is("NOP") => return self.scanner.expect(b';'),
            Keyword::Type(written) if self.scanner.peek() != b'=' => {
                if written == TextType::VOID {
                    return Err(Fault::new(first.offset, "a statement without a value has no type before its name"));
                }
                ty = written;
                names[0] = Some(self.scanner.word("a name")?);
                names[1] = self.scanner.eat(b',').then(|| self.scanner.word("a name")).transpose()?;
            }
            _ => {}
        }
        self.scanner.expect(b'=')?;
        let id = self.graph.statements.next_key();
        let rest = self.right_side(Rest(self.scanner.rest()), ty, names[1].is_some())?;
        self.scanner.resume(rest);
        names.iter().flatten().try_for_each(|name| self.name_statement(name, id))
    }

    fn name_statement(&mut self, name: &Token<'_>, id: Id) -> Result<()> {
        if name.is("null") {
            return Err(name.fault("is reserved; write `@null` for the name"));
        }
        let statement = self.names.entry(&name.spelling);
        let Some(old @ 1..) = statement.checked_sub(self.statement_base).filter(|&old| old != id.as_u32()) else {
            *statement = self.statement_base + id.as_u32();
            return Ok(());
        };
        // A name may be given twice to the same constant or the same pure computation.
        let (old, new) = (&self.graph[Id::from_u32(old)], &self.graph[id]);
        let essence = |it: &Statement| (it.opcode, it.ty, it.extra, &self.graph.operands[it.operands.range()]);
        let looks_ahead = self.forward_references.last().is_some_and(|last| last.operand >= new.operands.range().start);
        let is_same =
            matches!(new.opcode.role(), Role::Constant | Role::Pure) && essence(old) == essence(new) && !looks_ahead;
        if is_same { Ok(()) } else { Err(name.fault("is defined twice")) }
    }

    /// Takes all that follows the `=`, adds the statement, and returns the text after its `;`.
    #[inline(always)]
    fn right_side(&mut self, mut rest: Rest<'a>, ty: TextType, has_two_names: bool) -> Result<Rest<'a>> {
        let offset = (self.scanner.text.len() - rest.0.len()) as u32;
        rest = match self.quick_opening(rest) {
            Some(opening) => self.operation(opening, true, ty, offset, has_two_names)?,
            None => {
                self.scanner.resume(rest);
                self.constant_or_operation(ty, has_two_names)?;
                Rest(self.scanner.rest())
            }
        };
        if let Some(rest) = rest.skip(b";") {
            return Ok(rest);
        } else if let Some((class, rest)) = rest.class_annotation() {
            let (class, statement) = (self.symbols.class(class), self.graph.last());
            statement.memory = statement.memory.in_class(class);
            return Ok(rest);
        }
        self.scanner.resume(rest);
        self.statement_annotations()?;
        self.scanner.expect(b';').map(|()| Rest(self.scanner.rest()))
    }

    #[inline(never)]
    fn constant_or_operation(&mut self, ty: TextType, has_two_names: bool) -> Result<()> {
        self.scanner.peek();
        let offset = self.scanner.offset();
        if self.constant(ty)? {
            return if has_two_names { Err(Fault::new(offset, SECOND_NAME)) } else { Ok(()) };
        }
        let name = self.scanner.word("a constant or an operation")?;
        let Keyword::Opcode(opcode) = self.scanner.keyword(&name) else {
            let is_assembly = ["ASM", "ASM_OUT", "ASM_GOTO"].iter().any(|keyword| name.is(keyword));
            return Err(name.fault(if is_assembly {
                "is not supported: use CODE for machine code"
            } else {
                "is not a constant or an operation"
            }));
        };
        let mut end = self.scanner.position;
        let count = self.scanner.eat(b'/').then(|| self.scanner.number(Body::MAX_NODES as u32)).transpose()?;
        end = if count.is_some() { self.scanner.position } else { end };
        let has_list = self.scanner.eat(b'(');
        if !has_list {
            self.scanner.position = end;
        }
        let rest = self.operation(
            Opening { opcode, count, rest: Rest(self.scanner.rest()) },
            has_list,
            ty,
            offset,
            has_two_names,
        )?;
        self.scanner.resume(rest);
        Ok(())
    }

    /// Takes an operation from its first operand on, and adds the statement. Operands that are left out become zeros.
    #[inline(always)]
    fn operation(
        &mut self,
        opening: Opening<'a>,
        has_list: bool,
        ty: TextType,
        offset: u32,
        has_two_names: bool,
    ) -> Result<Rest<'a>> {
        let Opening { opcode, count, mut rest } = opening;
        let form = opcode.form();
        if form.yields == if ty.ty == Type::Void { Yields::Always } else { Yields::Never }
            || has_two_names && form.role != Role::Chained
        {
            return Err(misnamed(opcode, has_two_names, offset));
        }
        let start = self.graph.operands.len();
        if has_list && !self.quick_references(&mut rest, form.most_references()) {
            self.scanner.resume(rest);
            self.operands(opcode, start)?;
            rest = Rest(self.scanner.rest());
        }
        let written = self.graph.operands.len() - start;
        let mut total = usize::from(form.width);
        if let Some(count) = count {
            let announced = count as usize + usize::from(form.uncounted.unwrap_or(0));
            if written > announced || announced - written > MAX_OMITTED {
                return Err(miscounted(written, announced, offset));
            }
            total = if form.uncounted.is_some() { total.max(announced) } else { total };
        }
        for _ in written..total {
            self.graph.operands.push(0);
        }

        let id = self.graph.statements.push(Statement::new(
            opcode,
            ty,
            offset,
            Span::between(start, self.graph.operands.len()),
        ));
        if form.role == Role::Start {
            self.graph.starts.push(id);
        } else if form.has_sequel {
            self.scanner.resume(rest);
            self.sequel(id)?;
            rest = Rest(self.scanner.rest());
        }
        Ok(rest)
    }

    /// Takes the operands that are left, and the `)`. The first one went to `start` in the graph's operands.
    #[inline(never)]
    fn operands(&mut self, opcode: Opcode, start: usize) -> Result<()> {
        if self.graph.operands.len() == start && self.scanner.peek() == b')' {
            return self.scanner.expect(b')');
        }
        loop {
            let position = self.graph.operands.len() - start;
            let operand = if position < opcode.form().most_references() {
                self.reference()?
            } else {
                self.literal_operand(opcode, position)?
            };
            self.graph.operands.push(operand);
            if self.scanner.eat_here(b')') {
                return Ok(());
            } else if !self.scanner.eat(b',') {
                return self.scanner.expect(b')');
            }
        }
    }

    fn reference(&mut self) -> Result<u32> {
        let name = self.scanner.word("a name")?;
        if name.is("null") {
            return Ok(0);
        }
        let statement = self.names.entry(&name.spelling).saturating_sub(self.statement_base);
        if statement == 0 {
            self.forward_references.push(ForwardReference { operand: self.graph.operands.len(), name });
        }
        Ok(statement)
    }

    fn literal_operand(&mut self, opcode: Opcode, position: usize) -> Result<u32> {
        let form = opcode.form();
        let first = self.scanner.peek();
        match form.literals.get(position - usize::from(form.references)) {
            None => Err(Fault::new(self.scanner.offset(), format!("{} takes at most {position} operands", form.name))),
            // Zero stands for no prototype.
            Some(b'p') if self.scanner.eat_word("func") => self.prototype().map(|prototype| prototype.sig.as_u32() + 1),
            Some(b'p') => Err(self.scanner.expected("`func` and a prototype")),
            _ if first == b'n' && self.scanner.eat_word("null") => Ok(0),
            Some(b's') => self.scanner.skip_string().map(|()| 0),
            Some(b'i') if self.scanner.eat_here(b'-') => self.scanner.number(MAX_NUMBER + 1).map(u32::wrapping_neg),
            Some(_) => self.scanner.number(MAX_NUMBER),
        }
    }
}

const SECOND_NAME: &str = "only a statement in the control chain has a second name";

#[cold]
fn misnamed(opcode: Opcode, has_two_names: bool, offset: u32) -> Box<Fault> {
    let message = match opcode.form().yields {
        Yields::Never => format!("{} yields no value, so it cannot have a type", opcode.name()),
        _ if has_two_names => SECOND_NAME.into(),
        _ => format!("{} yields a value, so it needs a type before its name", opcode.name()),
    };
    Fault::new(offset, message)
}

#[cold]
fn miscounted(written: usize, announced: usize, offset: u32) -> Box<Fault> {
    Fault::new(offset, format!("{written} operands are written, but the count makes {announced}"))
}
