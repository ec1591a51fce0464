//! Defines global variables and aliases, and reads the lists of constructors and destructors.

use ir_core::{Data, DataAddress, Definition, Initializer, Linkage, Op, Symbol, Verifier};

use super::attributes::alignment;
use super::constant::Sink;
use super::{Constant, Expression, File, GlobalId, GlobalKind, Piece};
use crate::cursor::Cursor;
use crate::error::{Result, error, quote, unsupported};
use crate::lower::Kind;
use crate::types::{Shape, Ty};

/// The contents of a variable, as its initializer is parsed.
#[derive(Default)]
struct Image {
    bytes: Vec<u8>,
    /// The pieces that are not plain bits.
    symbolic: Vec<Piece>,
}

impl Image {
    fn bytes_at(&mut self, bit_offset: u64, bits: u64) -> &mut [u8] {
        let end = (bit_offset + bits).div_ceil(8) as usize;
        self.bytes.resize(end.max(self.bytes.len()), 0);
        &mut self.bytes[(bit_offset / 8) as usize..end]
    }
}

impl Sink for Image {
    fn piece(&mut self, piece: Piece) -> Result<()> {
        match piece.constant {
            Constant::Bits(0) => {}
            Constant::Bits(bits) => {
                // Only the lanes of a vector can start within a byte.
                let shift = (piece.bit_offset % 8) as u32;
                let shifted = (bits << shift).to_le_bytes().into_iter().chain([bits.unbounded_shr(128 - shift) as u8]);
                let bytes = self.bytes_at(piece.bit_offset, piece.kind.bits().into());
                bytes.iter_mut().zip(shifted).for_each(|(byte, bits)| *byte |= bits);
            }
            _ => self.symbolic.push(piece),
        }
        Ok(())
    }

    fn string(&mut self, bit_offset: u64, bytes: &[u8], _: usize) -> Result<()> {
        self.bytes_at(bit_offset, 8 * bytes.len() as u64).copy_from_slice(bytes);
        Ok(())
    }
}

impl<'a> File<'a> {
    pub(super) fn define_data(&mut self, id: GlobalId) -> Result<()> {
        let global = &self.globals[id];
        let (text, offset) = (&mut { global.text }, global.offset);
        let definition = match (global.kind, global.reserved_name()) {
            (GlobalKind::Function { .. }, _) => return Ok(()),
            _ if !global.is_defined => return Ok(()),
            (_, Some(b"global_ctors")) => {
                return self.initializers(text).map(|list| self.module.constructors.extend(list));
            }
            (_, Some(b"global_dtors")) => {
                return self.initializers(text).map(|list| self.module.destructors.extend(list));
            }
            // The other lists, such as `llvm.used`, only advise the optimizer and the linker.
            (_, Some(_)) => return Ok(()),
            (GlobalKind::Alias, None) => Definition::Alias(self.aliasee(text)?),
            (GlobalKind::Variable { is_writable }, None) => Definition::Data(self.variable(text, id, is_writable)?),
        };
        let symbol = self.symbol(id)?;
        self.define(id, symbol, definition, &mut Verifier::default()).map_err(|cause| error(offset, cause))
    }

    fn aliasee(&mut self, text: &mut Cursor<'a>) -> Result<Symbol> {
        while !text.eat(b',') {
            text.skip_item()?;
        }
        let offset = text.offset();
        text.eat_word("ptr");
        match self.value_of_scalar_type(text, Ty::POINTER)?.1 {
            Constant::Address { symbol, addend: 0 } => Ok(symbol),
            _ => Err(unsupported(offset, "an alias for anything but the start of a symbol")),
        }
    }

    fn variable(&mut self, text: &mut Cursor<'a>, id: GlobalId, is_writable: bool) -> Result<Data> {
        let offset = text.offset();
        let ty = self.ty(text)?;
        let (size, align) = (self.types[ty].size, self.types[ty].align);
        if size > Data::MAX_SIZE {
            return Err(error(offset, "a variable can have at most 2 GiB"));
        }
        let mut image = Image::default();
        self.constant(text, ty, 0, &mut image)?;
        self.data_bytes += image.bytes.len() as u64;
        if self.data_bytes > Data::MAX_SIZE {
            return Err(error(offset, "the initializers of a file can fill at most 2 GiB"));
        }
        let align = placement(text)?.unwrap_or(align);

        let may_be_table = self.globals[id].linkage == Linkage::Local && !is_writable && image.bytes.is_empty();
        let symbol = self.symbol(id)?;
        if may_be_table && let Some(table) = self.relative_table(symbol, ty, &image.symbolic) {
            self.globals[id].is_relative_table = true;
            return Ok(table);
        }
        let mut data = Data { size, align, is_writable, bytes: image.bytes, addresses: Vec::new() };
        for piece in image.symbolic {
            match piece.constant {
                Constant::Address { symbol: target, addend } if !self.module[target].is_thread_local => {
                    data.addresses.push(DataAddress { offset: piece.bit_offset / 8, target, addend });
                }
                Constant::Computed(_)
                    if piece.kind.bits() % 8 == 0
                        && !self.globals[id].is_thread_local
                        && self.globals[id].linkage != Linkage::Weak =>
                {
                    data.is_writable = true;
                    self.computed_data.push((symbol, piece));
                }
                _ => return Err(unsupported(piece.offset, "an initial value that is computed from this address")),
            }
        }
        Ok(data)
    }

    /// LLVM turns a table of pointers into one of 32-bit distances from the table, for which there is no relocation
    /// here. This turns it back.
    fn relative_table(&self, table: Symbol, ty: Ty, entries: &[Piece]) -> Option<Data> {
        let Shape::Array { element: Ty::I32, len: len @ 1.. } = self.types[ty].shape else { return None };
        let expression =
            |constant| if let Constant::Computed(id) = constant { Some(self.expressions[id]) } else { None };
        let stride = self.module.pointer().bytes();
        let address = |(index, entry): (u64, &Piece)| {
            let Expression::Resized(Kind::I64, distance) = expression(entry.constant)? else { return None };
            let Expression::Binary(Op::Sub, Constant::Address { symbol, addend }, base) = expression(distance)? else {
                return None;
            };
            let is_from_table = base == Constant::Address { symbol: table, addend: 0 };
            is_from_table.then_some(DataAddress { offset: index * u64::from(stride), target: symbol, addend })
        };
        let addresses: Vec<_> = (0..).zip(entries).map(address).collect::<Option<_>>()?;
        let size = len * u64::from(stride);
        (addresses.len() as u64 == len).then_some(Data {
            size,
            align: stride,
            is_writable: false,
            bytes: Vec::new(),
            addresses,
        })
    }

    fn initializers(&mut self, text: &mut Cursor<'a>) -> Result<Vec<Initializer>> {
        let ty = self.ty(text)?;
        let mut pieces = Vec::new();
        self.constant(text, ty, 0, &mut pieces)?;
        let entry = |entry: &[Piece]| match entry.iter().map(|piece| piece.constant).collect::<Vec<_>>()[..] {
            [Constant::Bits(priority), Constant::Address { symbol, addend: 0 }, _] => {
                Ok(Initializer { priority: priority.try_into().unwrap_or(u16::MAX), function: symbol })
            }
            _ => Err(error(entry[0].offset, "expected a priority, a function and a pointer")),
        };
        pieces.chunks(3).map(entry).collect()
    }
}

/// Parses what follows an initializer, and returns the alignment if there is one.
fn placement(text: &mut Cursor<'_>) -> Result<Option<u32>> {
    let mut align = None;
    if text.continues_line() && !matches!(text.peek(), b',' | b'#') {
        return Err(text.expected("`,` or the end of the line"));
    }
    while text.continues_line() {
        let offset = text.offset();
        if text.eat_word("align") {
            align = Some(alignment(text)?);
        } else if text.eat_word("section") {
            let section = text.string()?;
            // Ignoring these would silently leave their functions uncalled.
            let is_run = |prefix: &&str| section.starts_with(prefix.as_bytes());
            if [".init_array", ".preinit_array", ".fini_array", ".ctors", ".dtors"].iter().any(is_run) {
                return Err(unsupported(offset, format_args!("data in the section {}", quote(section))));
            }
        } else {
            text.skip_item()?;
        }
    }
    Ok(align)
}
