//! Calls, and how values cross them.

use ir_core::{CallFlags, CalleeFlags, EntityRef, MemFlags, Node, Op, SigRef, Signature, Type, Value};
use smallvec::SmallVec;

use super::FunctionReader;
use super::arithmetic::skip_float_flags;
use super::library::is_float_function;
use super::operand::Operand;
use crate::cursor::Cursor;
use crate::error::{Result, error, unsupported};
use crate::file::{Constant, FunctionAttributes, GlobalId, ValueAttributes};
use crate::lower::Scalar;
use crate::types::{Shape, Ty};

pub type Arguments = SmallVec<[Operand; 4]>;

impl<'a> FunctionReader<'a> {
    pub(super) fn call(&mut self, text: &mut Cursor<'a>, is_tail_call: bool) -> Result<Operand> {
        skip_float_flags(text);
        let (mut signature, (ty, of_result)) = self.file.start_signature(text)?;
        let named_arguments = self.function_type(text)?;
        if text.eat_word("asm") {
            return self.assembly(text, ty);
        }
        if let Some(name) = text.intrinsic_name() {
            return self.intrinsic(text, name, ty);
        }
        let global = if text.peek() == b'@' { Some(self.file.global(text)?) } else { None };
        let callee = match global {
            Some(global) => {
                let symbol = self.file.callee(global)?;
                self.materialize(self.lower.pointer, Constant::Address { symbol, addend: 0 })
            }
            None => self.operand(text, Ty::POINTER).map(|callee| self.part(callee, 0))?,
        };

        self.arguments.clear();
        self.arguments.push(callee.value);
        self.check_vector_passing(global, ty)?;
        self.pass_arguments(text, global, named_arguments, &mut signature)?;
        let at_call = self.file.function_attributes(text)?;
        if text.peek() == b'[' {
            return Err(unsupported(text.offset(), "operand bundles"));
        }
        let of_callee = global.map_or(FunctionAttributes::default(), |global| self.file.globals[global].attributes);
        let attributes = at_call.and(of_callee);
        let mut callee_flags = attributes.callee_flags();
        callee_flags.set(CalleeFlags::ALLOCATES, of_result.is_unaliased);
        let maybe_builtin = global.filter(|_| !attributes.is_no_builtin);
        match maybe_builtin.and_then(|global| self.file.globals[global].external_name()) {
            Some(b"sqrt" | b"sqrtf") if !is_tail_call && is_float_function(&signature) => {
                return Ok(self.square_root(signature, ty));
            }
            // The other functions that the optimizer knows are intrinsics by now.
            Some(b"strlen") => callee_flags |= CalleeFlags::BUILTIN,
            _ => {}
        }
        let sig = self.file.finish_signature(signature, callee_flags);
        let flags = at_call.call_flags();
        if is_tail_call {
            return self.tail_call(text, sig, flags, ty);
        }
        let mut first_result = self.emit_call(sig, flags);
        if ty == Ty::VOID { Ok(Operand::VOID) } else { self.receive(ty, &mut first_result) }
    }

    /// Parses the parameter list that a call of a variadic function has, and returns how many come before the `...`.
    fn function_type(&mut self, text: &mut Cursor<'a>) -> Result<Option<usize>> {
        let mut count = 0;
        if text.eat(b'(') {
            while text.next_item(b')', count == 0)? {
                if text.eat_word("...") {
                    return text.expect(b')').map(|()| Some(count));
                }
                self.file.ty(text)?;
                count += 1;
            }
        }
        Ok(None)
    }

    fn pass_arguments(
        &mut self,
        text: &mut Cursor<'a>,
        callee: Option<GlobalId>,
        named: Option<usize>,
        signature: &mut Signature,
    ) -> Result<()> {
        text.expect(b'(')?;
        for count in 0.. {
            if named == Some(count) {
                signature.variadic_from = Some(signature.params.len() as u32);
            }
            if !text.next_item(b')', count == 0)? {
                break;
            } else if text.peek() == b'.' {
                return Err(unsupported(text.offset(), "passing on `...` in a tail call"));
            }
            let (ty, attributes) = self.file.parameter(text, signature)?;
            self.check_vector_passing(callee, ty)?;
            let argument = self.whole_operand(text, ty)?;
            self.send(argument, attributes)?;
            self.check_size()?;
        }
        if named.is_some() != signature.variadic_from.is_some() {
            return Err(self.error("the call has fewer arguments than its type names"));
        }
        Ok(())
    }

    /// Other vectors than those of 64, 128 and 256 bits cross a call in pieces, where code from another compiler would not look for them.
    #[inline]
    fn check_vector_passing(&self, callee: Option<GlobalId>, ty: Ty) -> Result<()> {
        let is_long = matches!(self.file.types[ty].shape, Shape::Vector { .. }) && self.file.types[ty].size > 8;
        if is_long
            && self.file.types.vector_carrier(ty).is_none()
            && callee.is_some_and(|callee| !self.file.globals[callee].is_defined)
        {
            let name = self.file.types.name(ty);
            return Err(unsupported(
                self.offset,
                format_args!("passing `{name}` to or from a function in another file"),
            ));
        }
        Ok(())
    }

    /// Calls `self.arguments[0]` with the others. The results are the returned node and those after it.
    pub(super) fn emit_call(&mut self, sig: SigRef, flags: CallFlags) -> Value {
        let (emitter, signature) = (&mut self.lower.emitter, &self.file.module[sig]);
        let operands = emitter.list(self.arguments.iter().copied());
        let call = emitter
            .push(Node::with_list(Op::Call, signature.result_type(), operands).with_sig(sig).with_call_flags(flags));
        for (index, result) in (0..).zip(&signature.results).skip(1) {
            emitter.push(Node::new(Op::Result, result.ty, &[call]).with_index(index));
        }
        call
    }

    /// Ends the block with the call. The `ret` that LLVM demands after it gets a block that nothing reaches.
    fn tail_call(&mut self, text: &mut Cursor<'a>, sig: SigRef, flags: CallFlags, ty: Ty) -> Result<Operand> {
        self.file.attachments(text)?;
        while text.peek() == b'#' {
            text.skip_line();
        }
        if text.peek_word() != b"ret" {
            return Err(error(text.offset(), "a `musttail` call must be followed by `ret`"));
        }
        let emitter = &mut self.lower.emitter;
        let operands = emitter.list(self.arguments.iter().copied());
        emitter.terminate(Node::with_list(Op::TailCall, Type::Void, operands).with_sig(sig).with_call_flags(flags), []);
        let unreached = emitter.block();
        emitter.start(unreached);
        self.build(ty, |reader, _, part| reader.lower.constant(part.kind, 0))
    }

    /// Adds the scalars that carry a value to `self.arguments`.
    #[inline]
    pub(super) fn send(&mut self, value: Operand, attributes: ValueAttributes) -> Result<()> {
        if let Some(kind) = self.file.types[value.ty].scalar {
            let mut scalar = self.part(value, 0);
            if attributes.is_sign_extended && kind.ty.is_int() {
                scalar = self.lower.widen(scalar, true);
            }
            self.arguments.push(scalar.value);
        } else if attributes.is_in_memory {
            let copy = self.slot(self.file.types[value.ty].size as u32, self.file.types[value.ty].align);
            self.store_value(value, copy.into(), MemFlags::default())?;
            self.arguments.push(copy.value);
        } else if self.file.types.vector_carrier(value.ty).is_some() {
            let vector = self.pack(value);
            self.arguments.push(self.part(vector, 0).value);
        } else {
            let value = self.unpack(value);
            let kinds = self.file.types.carriers(value.ty).map_err(|message| self.error(message))?;
            let carriers = self.lower.repack(&self.parts[value.parts.range()], kinds);
            self.arguments.extend(carriers.iter().map(|carrier| carrier.value));
        }
        Ok(())
    }

    /// Puts a value together from the parameters or results that carry it, starting at `next`, which moves on.
    #[inline]
    pub(super) fn receive(&mut self, ty: Ty, next: &mut Value) -> Result<Operand> {
        let mut carriers: SmallVec<[Scalar; 2]> = SmallVec::new();
        self.file.for_each_carrier(self.offset, ty, |kind| {
            carriers.push(self.lower.adopt(*next, kind));
            *next = Value::new(next.index() + 1);
        })?;
        match self.file.types.vector_carrier(ty) {
            _ if self.file.types[ty].scalar.is_some() => Ok(self.single(ty, carriers[0])),
            Some(lanes) => Ok(self.operand_of_parts(ty, lanes, |_, _| carriers[0].value)),
            None => self.repack(&carriers, ty),
        }
    }

    /// Parses the arguments and attributes of a call that does not become one. They are whole operands.
    pub(super) fn plain_arguments(&mut self, text: &mut Cursor<'a>) -> Result<Arguments> {
        let mut arguments = Arguments::new();
        text.expect(b'(')?;
        while text.next_item(b')', arguments.is_empty())? {
            let ty = self.file.ty(text)?;
            self.file.value_attributes(text)?;
            arguments.push(self.whole_operand(text, ty)?);
            self.check_size()?;
        }
        self.file.function_attributes(text)?;
        Ok(arguments)
    }
}
