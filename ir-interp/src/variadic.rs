//! Variadic arguments, kept in memory as the platform keeps them: programs walk a `va_list` by hand, and hand it to
//! the host.

use ir_core::{EntityRef, Node, Op, Param, Signature};

use crate::call::{Argument, Arguments};
use crate::host::{Abi, Cursor, Image};
use crate::memory::Blob;
use crate::scalar::{Certainty, Scalar};
use crate::{Cause, Interpreter};

impl Interpreter<'_> {
    /// Puts the arguments of a variadic function on the stack, and returns where those after its parameters start.
    pub(crate) fn spill_variadic(&mut self, callee: &Signature, arguments: &Arguments) -> Result<Cursor, Cause> {
        let abi = Abi::of(callee.convention)?;
        let mut image = Image::default();
        let mut cursor = abi.first_variadic_area();
        let mut first_variadic = None;
        for (position, (param, argument)) in arguments.signature.params.iter().zip(&arguments.values).enumerate() {
            if position == callee.params.len() {
                first_variadic = Some(cursor);
            }
            let placement = abi.place(&mut cursor, param, first_variadic.is_some());
            image.put(&placement, &self.bytes_to_pass(param, argument, placement.is_indirect)?);
        }
        let mut cursor = first_variadic.unwrap_or(cursor);
        let mut push = |bytes: &[u8]| self.memory.push_blob(&Blob::new(bytes, Certainty::Exact), 64);
        cursor.stack += push(&image.stack)?;
        cursor.save_area = push(&abi.save_area(&image.registers))?;
        Ok(cursor)
    }

    /// Executes one of the operations on a `va_list`.
    pub(crate) fn variadic(&mut self, node: &Node) -> Result<Scalar, Cause> {
        let module = self.module;
        let abi = Abi::of(module[self.frame().body.sig()].convention)?;
        let list = self.observe(node.a())?.address();
        let (cursor, value) = match node.op {
            Op::VaStart => {
                let start = self.frame().variadic.ok_or(Cause::Unsupported("`va_start` without variadic arguments"))?;
                (start, Scalar::UNSPECIFIED)
            }
            Op::VaCopy => {
                let from = self.observe(node.b())?.address();
                self.memory.write(list, &self.memory.read(from, abi.va_list_size())?)?;
                return Ok(Scalar::UNSPECIFIED);
            }
            _ => {
                let mut cursor = abi.decode_va_list(&self.memory.read(list, abi.va_list_size())?.bytes);
                let scalar = Param::from(node.ty);
                let param = if node.op == Op::VaArg { &scalar } else { &module[node.sig()].params[0] };
                let placement = abi.place(&mut cursor, param, true);
                let fetch = |location, size| self.memory.read(abi.address_of(&cursor, location), size);
                let value = match self.receive(param, &placement, fetch)? {
                    Argument::Scalar(value) => value.truncated(node.ty),
                    Argument::Struct(copy) => {
                        // The frame set this room aside on entry, and made it the node's value.
                        let room = self.values[self.frame().base + self.frame().node.index()];
                        self.memory.write(room.address(), &copy)?;
                        room
                    }
                };
                (cursor, value)
            }
        };
        self.memory.write(list, &Blob::new(&abi.encode_va_list(&cursor), Certainty::Exact))?;
        Ok(value)
    }
}
