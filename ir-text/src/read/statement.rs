//! Parses the statements of a body into a graph.

use ir_core::machine::Reg;
use ir_core::{Body, InlineCode, Ordering, RmwOp, Span, Type};

use super::graph::{Id, Marks, Statement};
use super::scanner::Token;
use super::words::{Keyword, Word};
use super::{Fault, Reader, Result};
use crate::syntax::{Opcode, Role, TextType, Yields};

/// The largest number that can be an operand.
const MAX_NUMBER: u32 = i32::MAX as u32;
/// The most operands that `/N` can announce and the statement leave out.
const MAX_OMITTED: usize = 512;

/// An operand that names a statement further down.
pub(super) struct ForwardReference {
    /// Its position in the graph's operands.
    operand: u32,
    word: Word,
    offset: u32,
}

impl Reader<'_> {
    /// Takes a body with its braces.
    pub(super) fn statements(&mut self) -> Result<()> {
        self.statement_base += self.graph.statements.len() as u32;
        self.graph.clear();
        self.scanner.expect(b'{')?;
        while self.scanner.eat_text_here(b"\n\t") && self.scanner.current() >= b'a' && self.scanner.current() <= b'z'
            || self.scanner.peek() != b'}'
        {
            self.statement()?;
        }
        self.scanner.position += 1;

        for reference in self.forward_references.drain(..) {
            let statement = self.scanner.words[reference.word].statement;
            if statement <= self.statement_base {
                let name = self.scanner.words.spelling(reference.word);
                return Err(Fault::new(reference.offset, format!("`{}` is not defined", name.escape_debug())));
            }
            self.graph.operands[reference.operand as usize] = statement - self.statement_base;
        }
        Ok(())
    }

    #[inline(always)]
    fn statement(&mut self) -> Result<()> {
        let mut name = self.scanner.word("a statement or `}`")?;
        let mut ty = TextType::VOID;
        let mut control_name = None;
        match name.keyword {
            // `int128_t` is not reserved, so it may be a name.
            Keyword::Type(written) if written.ty != Type::I128 || self.scanner.peek() != b'=' => {
                if written == TextType::VOID {
                    return Err(Fault::new(name.offset, "a statement without a value has no type before its name"));
                }
                ty = written;
                self.scanner.eat_here(b' ');
                name = self.scanner.word("a name")?;
            }
            Keyword::Nop => return self.scanner.expect(b';'),
            _ => {}
        }
        if !self.scanner.eat_text_here(b" = ") {
            if ty != TextType::VOID && (self.scanner.eat_text_here(b", ") || self.scanner.eat(b',')) {
                control_name = Some(self.scanner.word("a name")?);
            }
            if !self.scanner.eat_text_here(b" = ") {
                self.scanner.expect(b'=')?;
            }
        }

        let is_operation = self.scanner.current().is_ascii_uppercase() || self.scanner.peek().is_ascii_uppercase();
        let mut statement = match if is_operation { None } else { self.constant(ty)? } {
            Some(constant) => constant,
            None => self.operation(ty)?,
        };
        if !self.scanner.eat_here(b';') {
            self.statement_annotations(&mut statement)?;
            self.scanner.expect(b';')?;
        }

        let id = self.graph.statements.push(statement);
        self.name_statement(name, id)?;
        match control_name {
            Some(name) if statement.opcode.role() == Role::Chained => self.name_statement(name, id),
            Some(name) => Err(Fault::new(name.offset, "only a statement in the control chain has a second name")),
            None => Ok(()),
        }
    }

    #[inline(always)]
    fn name_statement(&mut self, name: Token, id: Id) -> Result<()> {
        if name.statement > self.statement_base || matches!(name.keyword, Keyword::Null) {
            return self.check_redefinition(name, id);
        }
        self.scanner.words[name.word].statement = self.statement_base + id.as_u32();
        Ok(())
    }

    /// A name may be given twice to the same constant or the same pure computation.
    #[cold]
    fn check_redefinition(&self, name: Token, id: Id) -> Result<()> {
        if name.keyword == Keyword::Null {
            return Err(Fault::new(name.offset, "`null` is reserved; write `@null` for the name"));
        }
        let (old, new) = (&self.graph[Id::from_u32(name.statement - self.statement_base)], &self.graph[id]);
        let essence = |it: &Statement| (it.opcode, it.ty, it.extra, &self.graph.operands[it.operands.range()]);
        let looks_ahead = self.forward_references.last().is_some_and(|last| last.operand >= new.operands.start);
        if matches!(new.opcode.role(), Role::Constant | Role::Pure) && essence(old) == essence(new) && !looks_ahead {
            return Ok(());
        }
        Err(Fault::new(
            name.offset,
            format!("`{}` is defined twice", self.scanner.words.spelling(name.word).escape_debug()),
        ))
    }

    #[inline(always)]
    fn operation(&mut self, ty: TextType) -> Result<Statement> {
        let token = self.scanner.word("a constant or an operation")?;
        let Keyword::Opcode(opcode) = token.keyword else { return Err(self.unknown_operation(token)) };
        let form = opcode.form();
        if form.yields == if ty.ty == Type::Void { Yields::Always } else { Yields::Never } {
            return Err(misplaced_type(token, opcode));
        }
        let start = self.graph.operands.len();
        self.operands(opcode, token.offset)?;
        let mut statement = Statement::new(opcode, ty, token.offset, Span::between(start, self.graph.operands.len()));

        let id = self.graph.statements.next_key();
        match opcode {
            _ if form.role == Role::Start => self.graph.starts.push(id),
            Opcode::Phi => self.graph.phis.push(id),
            Opcode::AFree => self.graph.frees_stack = true,
            Opcode::Param | Opcode::ArgVal | Opcode::VaArg => self.suffix(&mut statement)?,
            _ if opcode.is_extension() => self.suffix(&mut statement)?,
            _ => {}
        }
        Ok(statement)
    }

    #[cold]
    fn unknown_operation(&self, token: Token) -> Box<Fault> {
        let message = match self.scanner.words.spelling(token.word).as_str() {
            name @ ("ASM" | "ASM_OUT" | "ASM_GOTO") => format!("{name} is not supported: use CODE for machine code"),
            name => format!("`{}` is not a constant or an operation", name.escape_debug()),
        };
        Fault::new(token.offset, message)
    }

    /// Takes the count and the operands, and appends them to the graph's, with zeros for those left out.
    #[inline(always)]
    fn operands(&mut self, opcode: Opcode, offset: u32) -> Result<()> {
        let form = opcode.form();
        let is_variadic = form.uncounted.is_some();
        let mut announced = None;
        let has_list = self.scanner.eat_here(b'(') || self.count_and_parenthesis(opcode, &mut announced)?;
        let references = if is_variadic { usize::MAX } else { form.references.into() };
        let mut written = 0;
        if has_list && (self.scanner.current() >= b'a' || !self.scanner.eat(b')')) {
            loop {
                let operand =
                    if written < references { self.reference()? } else { self.literal_operand(opcode, written)? };
                self.graph.operands.push(operand);
                written += 1;
                if self.scanner.eat_text_here(b", ") {
                    continue;
                } else if self.scanner.eat_here(b')') {
                    break;
                } else if !self.scanner.eat(b',') {
                    self.scanner.expect(b')')?;
                    break;
                }
            }
        }

        let mut total = usize::from(form.references) + form.literals.len();
        if let Some(announced) = announced {
            if written > announced || announced - written > MAX_OMITTED {
                return Err(Fault::new(
                    offset,
                    format!("{written} operands are written, but the count makes {announced}"),
                ));
            }
            total = if is_variadic { total.max(announced) } else { total };
        }
        for _ in written..total {
            self.graph.operands.push(0);
        }
        Ok(())
    }

    /// Takes `/N` and the opening parenthesis, as far as they are there, and says whether the latter was.
    fn count_and_parenthesis(&mut self, opcode: Opcode, announced: &mut Option<usize>) -> Result<bool> {
        let mut end = self.scanner.position;
        if matches!(self.scanner.rest(), [b'/', b'0'..=b'9', ..]) || self.scanner.peek() == b'/' {
            self.scanner.position += 1;
            let count = self.scanner.number(Body::MAX_NODES as u32)?;
            *announced = Some(count as usize + usize::from(opcode.form().uncounted.unwrap_or(0)));
            end = self.scanner.position;
        }
        let has_list = self.scanner.eat(b'(');
        if !has_list {
            self.scanner.position = end;
        }
        Ok(has_list)
    }

    #[inline(always)]
    fn reference(&mut self) -> Result<u32> {
        let token = self.scanner.word("a name")?;
        if matches!(token.keyword, Keyword::Null) {
            return Ok(0);
        } else if token.statement > self.statement_base {
            return Ok(token.statement - self.statement_base);
        }
        let operand = self.graph.operands.len() as u32;
        self.forward_references.push(ForwardReference { operand, word: token.word, offset: token.offset });
        Ok(0)
    }

    fn literal_operand(&mut self, opcode: Opcode, position: usize) -> Result<u32> {
        let form = opcode.form();
        let first = self.scanner.peek();
        match form.literals.get(position - usize::from(form.references)) {
            None => Err(Fault::new(self.scanner.offset(), format!("{} takes at most {position} operands", form.name))),
            // Zero stands for no prototype.
            Some(b'p') if self.scanner.eat_word("func") => {
                self.prototype().map(|_| self.module.intern(&self.signature).as_u32() + 1)
            }
            Some(b'p') => Err(self.scanner.expected("`func` and a prototype")),
            _ if first == b'n' && self.scanner.eat_word("null") => Ok(0),
            Some(b's') => self.scanner.skip_string().map(|()| 0),
            Some(b'i') if self.scanner.eat_here(b'-') => self.scanner.number(MAX_NUMBER + 1).map(u32::wrapping_neg),
            Some(_) => self.scanner.number(MAX_NUMBER),
        }
    }

    /// Takes what some operations have after their operands.
    fn suffix(&mut self, statement: &mut Statement) -> Result<()> {
        let graph = &self.graph;
        statement.extra = match statement.opcode {
            Opcode::Param => {
                self.graph.params.push(self.graph.statements.next_key());
                let marks = [("ByVal", Marks::BY_VAL), ("ByRet", Marks::BY_RET)];
                let Some(mark) = self.scanner.eat_choice(marks) else { return Ok(()) };
                statement.marks = mark;
                self.scanner.expect(b'(')?;
                let size = self.scanner.number(MAX_NUMBER)?;
                self.scanner.expect(b',')?;
                let align = self.scanner.number(MAX_NUMBER)?;
                self.scanner.expect(b')')?;
                self.layout(size, align)?
            }
            Opcode::ArgVal | Opcode::ArgRet => self.layout(graph.number(statement, 1), graph.number(statement, 2))?,
            Opcode::VaArg => match graph.number(statement, 2) {
                0 => 0,
                aggregate => self.layout(aggregate >> 3, 1 << (aggregate & 7))?,
            },
            Opcode::AtomicLoad | Opcode::AtomicStore | Opcode::AtomicCas | Opcode::Fence => self.ordering()?,
            Opcode::AtomicRmw => {
                let operation = self.scanner.eat_choice(RmwOp::ALL.iter().map(|&op| (op.name(), op as u32)));
                let operation = operation.ok_or_else(|| self.scanner.expected("an atomic operation, such as `add`"))?;
                self.graph.operands.push(operation);
                self.ordering()?
            }
            Opcode::Code => self.inline_code()?,
            _ => 0,
        };
        Ok(())
    }

    fn ordering(&mut self) -> Result<u32> {
        let ordering =
            self.scanner.eat_choice(Ordering::ALL.iter().map(|&ordering| (ordering.name(), ordering as u32)));
        ordering.ok_or_else(|| self.scanner.expected("a memory ordering, such as `seq_cst`"))
    }

    /// Takes the bytes, the inputs, the outputs and the clobbered registers of a `CODE`.
    fn inline_code(&mut self) -> Result<u32> {
        const LAST_REGISTER: u32 = Reg::COUNT as u32 - 1;
        let mut code = InlineCode::default();
        self.scanner.string(&mut code.bytes)?;
        for (clause, registers) in [("inputs", &mut code.inputs), ("outputs", &mut code.outputs)] {
            if self.scanner.eat_word(clause) {
                self.scanner.expect(b'(')?;
                self.items(b')', |reader| {
                    reader
                        .placed_type(LAST_REGISTER)
                        .map(|(ty, index)| registers.push((ty, Reg::from_index(index as usize))))
                })?;
            }
        }
        if self.scanner.eat_word("clobbers") {
            self.scanner.expect(b'(')?;
            self.items(b')', |reader| {
                let index = reader.scanner.number(LAST_REGISTER)?;
                code.clobbers = code.clobbers.with(Reg::from_index(index as usize));
                Ok(())
            })?;
        }
        Ok(self.module.add_inline_code(code).as_u32())
    }
}

#[cold]
fn misplaced_type(token: Token, opcode: Opcode) -> Box<Fault> {
    let rule = match opcode.form().yields {
        Yields::Always => "yields a value, so it needs a type before its name",
        _ => "yields no value, so it cannot have a type",
    };
    Fault::new(token.offset, format!("{} {rule}", opcode.name()))
}
