//! Inputs made from a number, for runs that can be repeated without a corpus.

/// Random bytes.
pub fn bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// An input for any target. Most are small, since a fault hides less well in a small program.
pub fn input(seed: u64) -> Vec<u8> {
    const LENGTHS: [usize; 8] = [200, 300, 400, 600, 900, 1400, 2500, 6000];
    bytes(seed, LENGTHS[seed as usize % LENGTHS.len()])
}
