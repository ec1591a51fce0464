//! Parses the attributes of functions, calls, parameters and results.
//!
//! Most attributes are promises, and each release of LLVM adds some, so unknown ones are skipped. Those that change
//! how a value is passed are understood or refused.

use ir_core::{CallFlags, CalleeFlags, Convention, Inlining};
use memchr::memmem;

use super::File;
use super::constant::is_constant_word;
use super::type_syntax::is_type_word;
use crate::cursor::Cursor;
use crate::error::{Result, error, quote, unsupported};
use crate::types::Ty;

#[derive(Clone, Copy, Default)]
pub struct FunctionAttributes {
    flags: CalleeFlags,
    will_return: bool,
    pub inlining: Inlining,
    pub is_naked: bool,
    /// Whether a name from the C library may mean something else here.
    pub is_no_builtin: bool,
}

impl FunctionAttributes {
    /// What both say together. Where they disagree about inlining, `self` counts.
    pub fn and(self, other: FunctionAttributes) -> FunctionAttributes {
        FunctionAttributes {
            flags: self.flags | other.flags,
            will_return: self.will_return | other.will_return,
            inlining: if self.inlining == Inlining::ByCost { other.inlining } else { self.inlining },
            is_naked: self.is_naked | other.is_naked,
            is_no_builtin: self.is_no_builtin | other.is_no_builtin,
        }
    }

    /// A call that writes nothing may be dropped, which is wrong if it might never return.
    pub fn callee_flags(self) -> CalleeFlags {
        if self.will_return { self.flags } else { self.flags - CalleeFlags::PURE - CalleeFlags::READ_ONLY }
    }

    /// What the attributes of a call ask of the inliner.
    pub fn call_flags(self) -> CallFlags {
        match self.inlining {
            Inlining::Always => CallFlags::INLINE,
            Inlining::Never => CallFlags::NO_INLINE,
            Inlining::ByCost | Inlining::Preferred => CallFlags::empty(),
        }
    }

    pub(super) fn read_one(&mut self, text: &mut Cursor<'_>) -> Result<()> {
        let start = *text;
        let word = if text.peek() == b'"' { text.string()? } else { text.word() };
        let arguments = text.skip_arguments()?;
        let mentions = |access: &str| memmem::find(arguments, access.as_bytes()).is_some();
        match word {
            _ if text.offset() == start.offset() => return Err(start.expected("an attribute")),
            b"memory" if mentions("write") => {}
            b"memory" if mentions("read") => self.flags |= CalleeFlags::READ_ONLY,
            b"memory" => self.flags |= CalleeFlags::PURE,
            b"cold" => self.flags |= CalleeFlags::COLD,
            b"noreturn" => self.flags |= CalleeFlags::NO_RETURN,
            b"returns_twice" => self.flags |= CalleeFlags::RETURNS_TWICE,
            b"willreturn" => self.will_return = true,
            b"noinline" => self.inlining = Inlining::Never,
            b"alwaysinline" => self.inlining = Inlining::Always,
            b"inlinehint" if self.inlining == Inlining::ByCost => self.inlining = Inlining::Preferred,
            b"naked" => self.is_naked = true,
            b"nobuiltin" | b"no-builtins" => self.is_no_builtin = true,
            b"personality" => (0..3).try_for_each(|_| text.skip_item())?,
            b"prefix" | b"prologue" | b"gc" | b"addrspace" => return Err(unsupported(start.offset(), quote(word))),
            _ => {}
        }
        if text.eat(b'=') { text.skip_item() } else { Ok(()) }
    }
}

/// The attributes of a parameter, an argument or a result.
#[derive(Clone, Copy, Default)]
pub struct ValueAttributes {
    pub is_sign_extended: bool,
    pub is_zero_extended: bool,
    pub by_value: Option<Ty>,
    pub struct_result: Option<Ty>,
    pub align: Option<u32>,
    pub is_in_register: bool,
    /// Whether the signature has it as a struct, which is given by its address.
    pub is_in_memory: bool,
    pub is_unaliased: bool,
    pub is_read_only: bool,
}

impl<'a> File<'a> {
    /// Parses the attributes after the parameters of a function or the arguments of a call.
    pub fn function_attributes(&self, text: &mut Cursor<'a>) -> Result<FunctionAttributes> {
        let mut attributes = FunctionAttributes::default();
        while text.continues_line() {
            let offset = text.offset();
            if text.eat(b'#') {
                let number = text.number()?;
                let group = self.attribute_groups.get(&number);
                attributes =
                    attributes.and(*group.ok_or_else(|| error(offset, format_args!("`#{number}` is not defined")))?);
            } else if text.peek() == b'"' || text.peek().is_ascii_alphanumeric() {
                attributes.read_one(text)?;
            } else {
                break;
            }
        }
        Ok(attributes)
    }

    /// Parses attributes up to a type, a value or punctuation.
    #[inline]
    pub fn value_attributes(&mut self, text: &mut Cursor<'a>) -> Result<ValueAttributes> {
        let mut attributes = ValueAttributes::default();
        while text.peek().is_ascii_lowercase() || text.peek() == b'"' {
            let (offset, word) = (text.offset(), text.peek_word());
            if word != b"noundef" && (is_type_word(word) || is_constant_word(word)) {
                break;
            }
            text.advance(word.len());
            match word {
                b"signext" => attributes.is_sign_extended = true,
                b"zeroext" => attributes.is_zero_extended = true,
                b"inreg" => attributes.is_in_register = true,
                b"noalias" => attributes.is_unaliased = true,
                b"readonly" => attributes.is_read_only = true,
                b"align" => attributes.align = Some(alignment(text)?),
                b"byval" => attributes.by_value = Some(self.type_argument(text)?),
                b"sret" => attributes.struct_result = Some(self.type_argument(text)?),
                b"inalloca" | b"preallocated" | b"nest" | b"swiftself" | b"swifterror" | b"swiftasync"
                | b"addrspace" => {
                    return Err(unsupported(offset, quote(word)));
                }
                b"" => FunctionAttributes::default().read_one(text)?,
                _ => drop(text.skip_arguments()?),
            }
        }
        Ok(attributes)
    }

    fn type_argument(&mut self, text: &mut Cursor<'a>) -> Result<Ty> {
        text.expect(b'(')?;
        let ty = self.ty(text)?;
        text.expect(b')')?;
        Ok(ty)
    }
}

/// Parses the number after `align`.
#[inline]
pub fn alignment(text: &mut Cursor<'_>) -> Result<u32> {
    let offset = text.offset();
    let align: u32 = text.number()?;
    if align.is_power_of_two() { Ok(align) } else { Err(error(offset, "an alignment must be a power of two")) }
}

/// Parses the calling convention, if one is named.
pub fn convention(text: &mut Cursor<'_>) -> Result<Convention> {
    let word = text.peek_word();
    let convention = match word {
        // LLVM chooses `fastcc` and `coldcc` only where it sees every caller.
        b"ccc" | b"fastcc" | b"coldcc" | b"tailcc" => Convention::C,
        b"x86_fastcallcc" => Convention::Fastcall,
        b"preserve_nonecc" => Convention::PreserveNone,
        b"x86_64_sysvcc" => Convention::SystemV,
        b"win64cc" => Convention::Win64,
        [.., b'c', b'c'] | [b'c', b'c', ..] | [.., b'p', b'c', b's'] => {
            return Err(unsupported(text.offset(), format_args!("the calling convention {}", quote(word))));
        }
        _ => return Ok(Convention::C),
    };
    text.advance(word.len());
    Ok(convention)
}
