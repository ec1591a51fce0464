//! Prints data objects.

use std::fmt::Write;

use ir_core::{Data, DataAddress, Type};

use super::names::Names;
use super::spelling;
use crate::syntax::{TextType, default_data_align};

/// Writes the definition of an object, which starts with `head`.
pub(super) fn write(text: &mut String, names: &Names<'_>, head: &str, data: &Data) {
    _ = write!(text, "{head}[{}]", data.size);
    if data.align != default_data_align(data.size, data.is_writable) {
        text.push_str(&spelling::annotations(&[format!("align({})", data.align)]));
    }
    let bytes = &data.bytes[..data.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    let printable = bytes.iter().filter(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()).count();
    if !data.addresses.is_empty() || printable * 2 < bytes.len() {
        text.push_str(" = {\n");
        write_items(text, names, bytes, &data.addresses);
        text.push('}');
    } else if !bytes.is_empty() {
        _ = write!(text, " = {}", spelling::string(bytes));
    }
    text.push_str(";\n");
}

fn write_items(text: &mut String, names: &Names<'_>, bytes: &[u8], addresses: &[DataAddress]) {
    let pointer = names.module.pointer();
    let mut addresses = addresses.to_vec();
    addresses.sort_by_key(|address| address.offset);
    let mut written = 0;
    for address in addresses {
        write_numbers(text, bytes, written..address.offset as usize, pointer);
        let target = names.target(address.target);
        let name = names.name(target);
        _ = match address.addend {
            0 if names.module[target].sig.is_some() => writeln!(text, "\tuintptr_t func({name}),"),
            0 => writeln!(text, "\tuintptr_t sym({name}),"),
            addend => writeln!(text, "\tuintptr_t sym({name})+{addend},"),
        };
        written = address.offset as usize + pointer.bytes() as usize;
    }
    write_numbers(text, bytes, written..bytes.len(), pointer);
}

/// Writes a range of bytes in the widest items that fit. Those past the end of `bytes` are zero.
fn write_numbers(text: &mut String, bytes: &[u8], mut range: std::ops::Range<usize>, pointer: Type) {
    while !range.is_empty() {
        let size = 1 << range.len().min(8).ilog2();
        let item = (range.start..range.start + size).map(|at| bytes.get(at).copied().unwrap_or(0));
        let bits = item.rev().fold(0, |bits, byte| bits << 8 | u128::from(byte));
        let ty = TextType::unsigned(Type::int(size as u32 * 8).expect("the size is a power of two up to 8"));
        let name = if size == 8 { "uint64_t" } else { ty.name(pointer) };
        _ = writeln!(text, "\t{name} {},", spelling::literal(ty, bits));
        range.start += size;
    }
}
