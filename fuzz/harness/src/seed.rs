//! Inputs made from a number, for runs that can be repeated without a corpus.

/// The first `count` seeds. `IR_FUZZ_SEEDS` multiplies their number, and may be a fraction.
pub fn first(count: u32) -> std::ops::Range<u64> {
    let factor =
        std::env::var("IR_FUZZ_SEEDS").map_or(1.0, |factor| factor.parse().expect("IR_FUZZ_SEEDS is a number"));
    0..(f64::from(count) * factor).ceil() as u64
}

/// Random bytes.
pub fn bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// The bytes of a program. Most are small, since a fault hides less well in a small program.
pub fn input(seed: u64) -> Vec<u8> {
    const LENGTHS: [usize; 8] = [200, 300, 400, 600, 900, 1400, 2500, 6000];
    bytes(seed, LENGTHS[seed as usize % LENGTHS.len()])
}

/// A text with a few of its words or lines changed. Random bytes would not get past a reader's first token.
pub fn mutated(seed: u64, text: &str) -> Vec<u8> {
    const ODD: [&str; 12] =
        ["0", "1", "-1", "129", "65536", "4294967296", "18446744073709551615", "1e999", "null", "\"", "\0", "\u{e9}"];
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text = text.to_owned();
    for _ in 0..random.choice([1, 1, 1, 2, 4]).unwrap_or(1) {
        let by_line = random.u8(..4) == 0;
        let mut pieces = if by_line { text.split_inclusive('\n').collect() } else { words(&text) };
        let Some(at) = random.choice(0..pieces.len()) else { break };
        // A word of the same sort from nearby often leaves the syntax intact.
        let sort = |piece: &str| piece.chars().next().map(|first| if first.is_ascii_digit() { '0' } else { first });
        let nearby = &pieces[at.saturating_sub(300)..pieces.len().min(at + 300)];
        let alike: Vec<&str> = nearby.iter().copied().filter(|piece| sort(piece) == sort(pieces[at])).collect();
        let (similar, any) = (alike[random.usize(..alike.len())], pieces[random.usize(..pieces.len())]);
        match random.u8(..12) {
            0 => pieces.truncate(at),
            1 => pieces[at] = "",
            2 => pieces.insert(at, similar),
            3 => pieces[at] = any,
            4..=6 => pieces[at] = ODD[random.usize(..ODD.len())],
            _ => pieces[at] = similar,
        }
        text = pieces.concat();
    }
    text.into_bytes()
}

/// The names and numbers of a text, and the runs of other characters between them.
fn words(text: &str) -> Vec<&str> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_%@.".contains(byte);
    let runs = text.as_bytes().chunk_by(|a, b| is_word(a) == is_word(b));
    runs.map(|run| str::from_utf8(run).expect("runs end next to ASCII")).collect()
}
