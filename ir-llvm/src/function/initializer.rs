//! Data that no relocation can express, such as the distance between two labels, is filled in by a constructor.

use ir_core::{Definition, Initializer, MemFlags, Signature};

use super::FunctionReader;
use crate::error::{Result, error};
use crate::file::Constant;

impl FunctionReader<'_> {
    pub(super) fn define_initializer(&mut self) -> Result<()> {
        let pieces = std::mem::take(&mut self.file.computed_data);
        let Some(&(_, first)) = pieces.first() else { return Ok(()) };
        self.lower.emitter.begin(self.file.module.intern(&Signature::default()));
        for (symbol, piece) in pieces {
            let place = Constant::Address { symbol, addend: (piece.bit_offset / 8) as i64 };
            let (place, value) =
                (self.materialize(self.lower.pointer, place), self.materialize(piece.kind, piece.constant));
            self.lower.store(value, place.into(), MemFlags::default());
        }
        self.arguments.clear();
        self.return_arguments();
        self.lower.emitter.finish(&mut self.body).map_err(|cause| error(first.offset, cause))?;

        let module = &mut self.file.module;
        let function = module.declare_local("initialize.data");
        module.constructors.insert(0, Initializer { priority: 0, function });
        let definition = Definition::Function(Box::new(self.body.clone()));
        module.define_with(function, definition, &mut self.verifier).map_err(|cause| error(first.offset, cause))
    }
}
