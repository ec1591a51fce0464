//! Cuts a data object into the pieces in which every output language writes it.

use ir_core::{Data, DataAddress, Type};

/// A run of a data object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// These bytes.
    Bytes(&'a [u8]),
    /// This many zeros.
    Zeros(u64),
    /// A pointer.
    Address(DataAddress),
}

/// The pieces of an object, in order. None is empty, and no run of bytes ends in a zero.
pub fn pieces(data: &Data, pointer: Type) -> Vec<Piece<'_>> {
    let mut addresses = data.addresses.clone();
    addresses.sort_by_key(|address| address.offset);
    let (mut pieces, mut start) = (Vec::new(), 0);
    for address in addresses.into_iter().map(Some).chain([None]) {
        let end = address.map_or(data.size, |address| address.offset).max(start);
        let clip = |offset: u64| offset.min(data.bytes.len() as u64) as usize;
        let bytes = &data.bytes[clip(start)..clip(end)];
        let length = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let zeros = end - start - length as u64;
        pieces.extend((length > 0).then_some(Piece::Bytes(&bytes[..length])));
        pieces.extend((zeros > 0).then_some(Piece::Zeros(zeros)));
        pieces.extend(address.map(Piece::Address));
        start = end + u64::from(pointer.bytes());
    }
    pieces
}
