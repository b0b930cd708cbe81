//! Figures as the reports write them.

pub const BAR_WIDTH: usize = 20;

/// As in "1 block" and "2 blocks".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// Full for the `largest`, and empty only for nothing.
pub fn bar(value: u64, largest: u64) -> String {
    "#".repeat((u128::from(value.min(largest)) * BAR_WIDTH as u128).div_ceil(largest.max(1).into()) as usize)
}
