//! The form of what `strxfrm` gives.

pub const LEVEL_END: u8 = 1;
/// The weight of no accent, and of the case that goes first. None is less.
pub const COMMON: u8 = 2;
pub const ACCENTS: usize = 1;
pub const CHARACTERS: usize = 3;

/// Letters, accents, case and characters. Those that the locale lacks are empty.
pub type Levels<'a> = [&'a [u8]; 4];

pub fn levels(weights: &[u8]) -> Levels<'_> {
    let mut levels = weights.splitn(4, |&byte| byte == LEVEL_END);
    std::array::from_fn(|_| levels.next().unwrap_or_default())
}

/// What one collating element adds to one level. Few add more bytes than `start` holds.
#[derive(Clone, Copy)]
pub struct Weight {
    pub start: [u8; 4],
    pub len: u8,
}

impl Weight {
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let start = std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
        Some(Self { start, len: bytes.len().try_into().ok()? })
    }

    pub fn is_whole(&self) -> bool {
        usize::from(self.len) <= self.start.len()
    }

    /// The rest of `level`, if it starts with this weight.
    pub fn strip_from<'a>(&self, level: &'a [u8]) -> Option<&'a [u8]> {
        let (first, rest) = level.split_at_checked(self.len.into())?;
        first.iter().zip(&self.start).all(|(a, b)| a == b).then_some(rest)
    }
}
