//! Calls of `llvm.*`: hints, memory and the frame. Arithmetic is in `math`.

use ir_core::{MemFlags, Node, Op, PrefetchHint, Type};

use super::FunctionReader;
use super::call::Arguments;
use super::operand::Operand;
use crate::cursor::Cursor;
use crate::error::{Result, quote, unsupported};
use crate::file::Constant;
use crate::lower::{Address, Kind};
use crate::platform::Isa;
use crate::types::Ty;

/// Splits off the first word of a name whose words are joined by dots.
pub(super) fn first_word(name: &[u8]) -> (&[u8], &[u8]) {
    name.iter().position(|&byte| byte == b'.').map_or((name, &[]), |dot| (&name[..dot], &name[dot + 1..]))
}

/// Whether an intrinsic only gives the optimizer a hint.
fn is_hint(name: &[u8]) -> bool {
    matches!(first_word(name).0, b"lifetime" | b"dbg" | b"assume" | b"donothing" | b"sideeffect" | b"va_end")
        || matches!(name, b"experimental.noalias.scope.decl" | b"fake.use")
        || [&b"var.annotation"[..], b"invariant.end"].iter().any(|prefix| name.starts_with(prefix))
}

impl<'a> FunctionReader<'a> {
    /// Parses the call from its arguments on. `name` is without `llvm.`, and `ty` is the type of the result.
    pub(super) fn intrinsic(&mut self, text: &mut Cursor<'a>, name: &[u8], ty: Ty) -> Result<Operand> {
        if name.starts_with(b"lifetime.start") {
            self.lifetime_marker(Op::LifetimeStart, *text)?;
        } else if name.starts_with(b"lifetime.end") {
            self.lifetime_marker(Op::LifetimeEnd, *text)?;
        }
        if is_hint(name) {
            text.skip_arguments()?;
            self.file.function_attributes(text)?;
            // The bundles of an assumption are assumptions too.
            if name == b"assume" && text.peek() == b'[' {
                text.skip_item()?;
            }
            self.file.call_attributes(text)?;
            return Ok(Operand::VOID);
        }
        let (family, rest) = first_word(name);
        if family == b"load" && rest.starts_with(b"relative") {
            return self.load_relative(text);
        }
        if name.starts_with(b"eh.typeid.for") {
            return self.type_selector(text, ty);
        }
        let offset = self.offset;
        let refusal = || unsupported(offset, format_args!("the intrinsic {}", quote(&[b"llvm.", name].concat())));
        if let Some(name) = name.strip_prefix(b"experimental.constrained.") {
            let result = self.constrained(text, first_word(name).0, ty)?.ok_or_else(refusal)?;
            return self.file.check_type(offset, ty, result.ty).map(|()| result);
        }
        if matches!(family, b"experimental" | b"read_register" | b"write_register") || rest.starts_with(b"element") {
            return Err(refusal());
        }
        let whole = self.plain_arguments(text)?;
        // Their bits must not be taken for integers.
        let has_soft_floats = whole.iter().map(|argument| argument.ty).chain([ty]).any(|ty| self.soft(ty).is_some());
        if matches!(family, b"x86" | b"aarch64") && !has_soft_floats {
            return self.target_intrinsic(family == b"x86", rest, ty, &whole).ok_or_else(refusal);
        }
        if whole.first().is_some_and(|first| first.is_packed && !has_soft_floats)
            && let Some(result) = self.packed_intrinsic(name, ty, &whole)
        {
            return self.file.check_type(offset, ty, result.ty).map(|()| result);
        }
        let unpacked = |&argument: &Operand| if family == b"vector" { argument } else { self.unpack(argument) };
        let arguments: &Arguments = &whole.iter().map(unpacked).collect();
        let result = match (family, first_word(rest)) {
            (b"vector", (b"reduce", rest)) => self.reduce(first_word(rest).0, ty, arguments)?,
            (b"masked", (access, _)) => self.masked_access(access, ty, arguments)?,
            _ => match self.general_intrinsic(family, first_word(rest).0, ty, arguments)? {
                Some(result) => Some(result),
                None => self.math_intrinsic(family, rest, ty, arguments)?,
            },
        };
        let result = result.ok_or_else(refusal)?;
        self.file.check_type(offset, ty, result.ty).map(|()| result)
    }

    /// An intrinsic of x86 or of AArch64, each of whose operands and whose result is one value of the IR.
    #[inline(never)]
    fn target_intrinsic(&mut self, is_x86: bool, name: &[u8], ty: Ty, arguments: &[Operand]) -> Option<Operand> {
        let name: Vec<&str> = str::from_utf8(name).ok()?.split('.').collect();
        let lanes_of = |ty: Ty| self.file.types[ty].packed.filter(|_| !self.is_mask(ty));
        let type_of = |ty: Ty| match lanes_of(ty) {
            Some(lanes) => {
                (lanes.part_count() == 1 && lanes.bits() >= if is_x86 { 128 } else { 64 }).then(|| lanes.part())
            }
            None => self.file.types[ty].scalar.filter(|kind| kind.is_native()).map(|kind| kind.ty),
        };
        let operand = |&it: &Operand| Some(self.part(it, 0)).filter(|part| Some(part.kind.ty) == type_of(it.ty));
        let operands: Vec<_> =
            arguments.iter().map(|it| type_of(it.ty).and_then(|_| operand(it))).collect::<Option<_>>()?;
        let (result, lanes) = (if ty == Ty::VOID { Type::Void } else { type_of(ty)? }, lanes_of(ty));
        let len = arguments.first().and_then(|first| lanes_of(first.ty)).map_or(1, |lanes| lanes.len);
        let value = match is_x86 {
            true => self.lower.x86_intrinsic(&name, result, &operands)?,
            false => self.lower.aarch64_intrinsic(&name, result, len, &operands)?,
        };
        (value.kind.ty.bits() == result.bits()).then_some(())?;
        let value = self.lower.reinterpret(value, Kind::of(result));
        Some(match lanes {
            Some(lanes) => self.operand_of_parts(ty, lanes, |_, _| value.value),
            None if ty == Ty::VOID => Operand::VOID,
            None => self.single(ty, value),
        })
    }

    fn general_intrinsic(
        &mut self,
        family: &[u8],
        variant: &[u8],
        ty: Ty,
        arguments: &[Operand],
    ) -> Result<Option<Operand>> {
        let pointer = self.lower.pointer;
        Ok(Some(match (family, arguments) {
            (b"memcpy", &[to, from, len, volatile]) => self.block_operation(Op::MemCopy, [to, from, len, volatile])?,
            (b"memmove", &[to, from, len, volatile]) => self.block_operation(Op::MemMove, [to, from, len, volatile])?,
            (b"memset", &[to, byte, len, volatile]) => self.block_operation(Op::MemFill, [to, byte, len, volatile])?,
            (b"va_start", &[list]) => self.effect(Op::VaStart, [list])?,
            (b"va_copy", &[to, from]) => self.effect(Op::VaCopy, [to, from])?,
            (b"stackrestore", &[saved]) => self.effect(Op::StackRestore, [saved])?,
            (b"trap" | b"debugtrap" | b"ubsantrap", _) => self.effect(Op::Trap, [])?,
            // C's `FLT_ROUNDS` counts from rounding towards zero.
            (b"get", []) if variant == b"rounding" => {
                let mode = self.lower.operation(Op::FloatMode, Kind::I32, []);
                let next = self.lower.binary_literal(Op::Add, mode, 1);
                let direction = self.lower.binary_literal(Op::And, next, 3);
                self.single(Ty::I32, direction)
            }
            (b"stacksave", []) => {
                let saved = self.lower.operation(Op::StackSave, pointer, []);
                self.single(Ty::POINTER, saved)
            }
            (b"frameaddress" | b"returnaddress", &[level]) if self.known_integer(level)? == Some(0) => {
                let mut address = self.lower.operation(Op::FrameAddr, pointer, []);
                if family == b"returnaddress" {
                    // RISC-V's frame pointer points past the frame record, and the others' to its start.
                    let word = pointer.ty.bytes() as i32;
                    let offset = if self.file.platform.isa == Isa::Riscv64 { -word } else { word };
                    address = self.lower.load(pointer, Address { base: address.value, offset }, MemFlags::default());
                }
                self.single(Ty::POINTER, address)
            }
            (b"ptrmask", &[address, mask]) => {
                self.lanewise(address.ty, [address, mask], |lower, lanes, kind| lower.operation(Op::And, kind, lanes))?
            }
            (b"expect", &[value, expected, ..]) => {
                let guess = self.known_integer(expected)?.filter(|_| arguments.len() == 2);
                self.expectation = Some(self.as_integer(value)?.value).zip(guess);
                value
            }
            (b"threadlocal" | b"launder" | b"strip" | b"annotation" | b"ptr" | b"ssa", &[value, ..]) => value,
            (b"prefetch", &[address, writes, locality, is_data]) => {
                let hint = match (self.known_integer(writes)?, self.known_integer(locality)?) {
                    (Some(1), _) => PrefetchHint::Write,
                    (_, Some(0)) => PrefetchHint::Once,
                    (_, Some(3)) => PrefetchHint::Read,
                    _ => PrefetchHint::Later,
                };
                if self.known_integer(is_data)? == Some(1) {
                    let prefetch = Node::new(Op::Prefetch, Type::Void, &[self.as_integer(address)?.value]);
                    self.lower.emitter.push(prefetch.with_prefetch_hint(hint));
                }
                Operand::VOID
            }
            (b"is", [_]) | (b"invariant", [_, _]) if matches!(variant, b"constant" | b"start") => {
                self.build(ty, |reader, _, part| reader.lower.constant(part.kind, 0))?
            }
            (b"objectsize", &[_, wants_minimum, ..]) => {
                let unknown = if self.known_integer(wants_minimum)? == Some(0) { u128::MAX } else { 0 };
                self.build(ty, |reader, _, part| reader.lower.constant(part.kind, unknown))?
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn known_integer(&self, operand: Operand) -> Result<Option<u128>> {
        Ok(self.lower.known(self.as_integer(operand)?.value))
    }

    fn effect<const N: usize>(&mut self, op: Op, operands: [Operand; N]) -> Result<Operand> {
        let values: Vec<_> =
            operands.iter().map(|&operand| Ok(self.as_integer(operand)?.value)).collect::<Result<_>>()?;
        self.lower.emitter.push(Node::new(op, Type::Void, &values));
        Ok(Operand::VOID)
    }

    fn block_operation(&mut self, op: Op, [to, source, len, volatile]: [Operand; 4]) -> Result<Operand> {
        let flags =
            if self.known_integer(volatile)? == Some(0) { MemFlags::default() } else { MemFlags::default().volatile() };
        let len = self.lower.resize(self.as_integer(len)?, self.lower.pointer);
        let operands = [self.as_integer(to)?.value, self.as_integer(source)?.value, len.value];
        self.lower.emitter.push(Node::new(op, Type::Void, &operands).with_mem_flags(flags));
        Ok(Operand::VOID)
    }

    /// The address of a table plus the 32-bit distance that is at an offset in it.
    fn load_relative(&mut self, text: &mut Cursor<'a>) -> Result<Operand> {
        text.expect(b'(')?;
        self.file.expect_type(text, Ty::POINTER)?;
        self.file.value_attributes(text)?;
        let pointer = self.lower.pointer;
        let global = if text.peek() == b'@' { Some(self.file.global(text)?) } else { None };
        let table = match global {
            Some(global) => {
                let symbol = self.file.symbol(global)?;
                self.materialize(pointer, Constant::Address { symbol, addend: 0 })
            }
            None => self.operand(text, Ty::POINTER).map(|table| self.part(table, 0))?,
        };
        text.expect(b',')?;
        let offset = self.integer_operand(text)?;
        text.expect(b')')?;
        self.file.call_attributes(text)?;

        let holds_pointers = global.is_some_and(|global| self.file.globals[global].is_relative_table);
        let (lower, entry) = (&mut self.lower, if holds_pointers { pointer } else { Kind::I32 });
        let offset = lower.resize_signed(offset, pointer);
        let offset = lower.binary_literal(Op::Mul, offset, (entry.bits() / Kind::I32.bits()).into());
        let place = lower.binary(Op::Add, table, offset);
        let mut target = lower.load(entry, place.into(), MemFlags::default());
        if !holds_pointers {
            let distance = lower.resize_signed(target, pointer);
            target = lower.binary(Op::Add, table, distance);
        }
        Ok(self.single(Ty::POINTER, target))
    }
}
