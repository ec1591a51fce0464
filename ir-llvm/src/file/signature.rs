//! Makes signatures of LLVM's function types. The front end has already applied the platform's rules for structs.

use std::sync::Arc;

use ir_core::{CalleeFlags, Convention, Layout, Param, Passing, SigRef, Signature, Type};

use super::attributes::convention;
use super::{File, GlobalId, ValueAttributes};
use crate::cursor::{Cursor, Name};
use crate::error::{Result, error, unsupported};
use crate::lower::Kind;
use crate::types::{Shape, Ty};

const MAX_PARAMS: usize = 4096;

/// The first line of a function.
pub struct Header<'a> {
    pub sig: SigRef,
    pub result: (Ty, ValueAttributes),
    pub params: Vec<(Ty, ValueAttributes, Option<Name<'a>>)>,
}

impl<'a> File<'a> {
    pub fn header(&mut self, function: GlobalId) -> Result<Header<'a>> {
        let text = &mut { self.globals[function].text };
        let (mut signature, result) = self.start_signature(text)?;
        text.name(b'@')?;
        text.expect(b'(')?;
        let mut params = Vec::new();
        while text.next_item(b')', params.is_empty())? {
            if text.eat_word("...") {
                signature.variadic_from = Some(signature.params.len() as u32);
                text.expect(b')')?;
                break;
            }
            let (ty, attributes) = self.parameter(text, &mut signature)?;
            params.push((ty, attributes, if text.peek() == b'%' { Some(text.name(b'%')?) } else { None }));
        }
        let flags = self.globals[function].attributes.callee_flags();
        Ok(Header { sig: self.finish_signature(signature, flags), result, params })
    }

    /// Parses the convention and the result of a function or a call.
    pub fn start_signature(&mut self, text: &mut Cursor<'a>) -> Result<(Signature, (Ty, ValueAttributes))> {
        let mut signature = Signature { convention: convention(text)?, ..Signature::default() };
        let attributes = self.value_attributes(text)?;
        let offset = text.offset();
        let ty = self.ty(text)?;
        self.for_each_carrier(offset, ty, |kind| signature.results.push(carry(kind, attributes)))?;
        Ok((signature, (ty, attributes)))
    }

    /// Parses the type and the attributes of a parameter or an argument, and adds it to a signature.
    #[inline]
    pub fn parameter(&mut self, text: &mut Cursor<'a>, signature: &mut Signature) -> Result<(Ty, ValueAttributes)> {
        let offset = text.offset();
        let ty = self.ty(text)?;
        let mut attributes = self.value_attributes(text)?;
        if signature.params.len() > MAX_PARAMS {
            return Err(error(offset, format_args!("a function can have at most {MAX_PARAMS} parameters")));
        }
        if attributes.is_in_register && self.is_regparm(signature) {
            return Err(unsupported(offset, "`inreg`"));
        }
        let layout = |pointee: Ty| {
            self.check_type(offset, ty, Ty::POINTER)?;
            let size =
                self.types[pointee].size.try_into().map_err(|_| error(offset, "this struct is too large to pass"))?;
            Ok::<_, Box<_>>(Arc::new(Layout::opaque(size, attributes.align.unwrap_or(self.types[pointee].align))))
        };
        let is_first = signature.params.is_empty() && signature.results.is_empty();
        let passing = match (attributes.by_value, attributes.struct_result) {
            (Some(pointee), _) => Passing::Struct(layout(pointee)?),
            (_, Some(pointee)) if is_first => Passing::StructResult(layout(pointee)?),
            _ if let Some(layout) = self.array_past_the_registers(ty, signature) => {
                attributes.is_in_memory = true;
                Passing::Struct(Arc::new(layout))
            }
            _ => {
                self.for_each_carrier(offset, ty, |kind| signature.params.push(carry(kind, attributes)))?;
                return Ok((ty, attributes));
            }
        };
        signature.params.push(Param { ty: self.module.pointer(), passing });
        Ok((ty, attributes))
    }

    /// On AArch64 clang passes a small struct as an array, which must go on the stack whole unless all of it finds
    /// registers. So an array that might not becomes a struct again.
    #[inline]
    fn array_past_the_registers(&self, ty: Ty, signature: &Signature) -> Option<Layout> {
        const REGISTERS: usize = 8;
        let Shape::Array { element, len: len @ 2..=4 } = self.types[ty].shape else { return None };
        let (member, array) = (self.types[element].scalar.filter(|_| self.is_aarch64)?.ty, &self.types[ty]);
        // At most, since a struct may take any of them, and a 128-bit integer may skip one.
        let registers_of = |param: &Param| match param.passing {
            Passing::Struct(_) => REGISTERS,
            _ if param.ty.is_float_or_vector() != member.is_float() => 0,
            _ if param.ty == Type::I128 => 3,
            _ => 1,
        };
        let needed = signature.params.iter().map(registers_of).sum::<usize>() + len as usize;
        (needed > REGISTERS).then(|| Layout { align: array.align, ..Layout::of(&vec![member; len as usize]) })
    }

    /// Whether `inreg` would move an argument of this signature from the stack to a register.
    fn is_regparm(&self, signature: &Signature) -> bool {
        signature.convention == Convention::C && self.module.pointer() == Type::I32
    }

    pub fn finish_signature(&mut self, mut signature: Signature, flags: CalleeFlags) -> SigRef {
        signature.flags = flags;
        // LLVM does not count the copying of a struct as a read.
        if flags.contains(CalleeFlags::PURE)
            && signature.params.iter().any(|param| matches!(param.passing, Passing::Struct(_)))
        {
            signature.flags = (flags - CalleeFlags::PURE) | CalleeFlags::READ_ONLY;
        }
        self.module.intern(&signature)
    }

    /// Visits the scalars in which a value crosses a call.
    #[inline]
    pub fn for_each_carrier(&self, offset: usize, ty: Ty, mut visit: impl FnMut(Kind)) -> Result<()> {
        match self.types[ty].scalar {
            Some(kind) => visit(kind),
            None if ty == Ty::VOID => {}
            None => self.types.carriers(ty).map_err(|message| error(offset, message))?.into_iter().for_each(visit),
        }
        Ok(())
    }
}

#[inline]
fn carry(kind: Kind, attributes: ValueAttributes) -> Param {
    let passing = match kind.ty {
        Type::I8 | Type::I16 if attributes.is_sign_extended => Passing::Signed,
        Type::I8 | Type::I16 if attributes.is_zero_extended => Passing::Unsigned,
        _ => Passing::Plain,
    };
    Param { ty: kind.ty, passing }
}
