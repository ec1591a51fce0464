//! The right-hand sides of constants.

use ir_core::{CalleeFlags, Span, Symbol};

use super::graph::Statement;
use super::{Fault, Reader, Result};
use crate::syntax::{BUILTINS, Opcode, TextType};

impl Reader<'_> {
    /// Takes the constant at the cursor, if there is one. `ty` is the type before its name.
    pub(super) fn constant(&mut self, ty: TextType) -> Result<Option<Statement>> {
        let offset = self.scanner.offset();
        let name = self.scanner.name_here();
        let (opcode, symbol) = match (self.scanner.current(), name) {
            (b'0'..=b'9' | b'-' | b'.' | b'\'', _) | (_, b"inf" | b"nan") => {
                if ty == TextType::VOID {
                    return Err(Fault::new(offset, "a number needs a type before its name"));
                }
                let bits = self.scanner.literal(ty.ty)?;
                return Ok(Some(self.number_statement(Opcode::Number, ty, offset, bits)));
            }
            (b'"', _) => (Opcode::Symbol, self.string_symbol()?),
            (_, b"func") => {
                self.scanner.position += name.len();
                return self.function_constant(offset).map(Some);
            }
            (_, b"sym" | b"label") => {
                self.scanner.position += name.len();
                self.scanner.expect(b'(')?;
                let token = self.scanner.any_word("a name")?;
                self.scanner.expect(b')')?;
                if name == b"sym" { (Opcode::Symbol, self.mention(token)) } else { (Opcode::Label, self.label(token)?) }
            }
            _ => return Ok(None),
        };
        Ok(Some(self.address_statement(opcode, offset, symbol.as_u32().into())))
    }

    fn number_statement(&mut self, opcode: Opcode, ty: TextType, offset: u32, bits: u128) -> Statement {
        let pieces = (0..ty.ty.bits().div_ceil(32)).map(|piece| (bits >> (32 * piece)) as u32);
        Statement::new(opcode, ty, offset, Span::append(&mut self.graph.operands, pieces))
    }

    fn address_statement(&mut self, opcode: Opcode, offset: u32, payload: u128) -> Statement {
        self.number_statement(opcode, TextType::unsigned(self.module.pointer()), offset, payload)
    }

    /// Takes what follows `func`.
    fn function_constant(&mut self, offset: u32) -> Result<Statement> {
        let (opcode, payload) = if self.scanner.eat(b'*') {
            let address = self.scanner.literal(self.module.pointer())?;
            self.prototype()?;
            (Opcode::FuncAddress, address)
        } else {
            let name = self.scanner.any_word("the name of a function")?;
            self.prototype()?;
            // A builtin gets a symbol only if a use of it is not an operation.
            let spelling =
                self.signature.flags.contains(CalleeFlags::BUILTIN).then(|| self.scanner.words.spelling(name.word));
            match spelling.and_then(|spelling| BUILTINS.iter().position(|builtin| builtin.0 == spelling)) {
                Some(builtin) => (Opcode::Builtin, builtin as u128),
                None => {
                    let next_symbol = self.module.symbols().next_key();
                    let symbol: Symbol = self.mention(name);
                    if symbol == next_symbol {
                        self.module[symbol].sig = Some(self.module.intern(&self.signature));
                    }
                    (Opcode::Func, symbol.as_u32().into())
                }
            }
        };
        let sig = self.module.intern(&self.signature);
        Ok(Statement { extra: sig.as_u32(), ..self.address_statement(opcode, offset, payload) })
    }
}
