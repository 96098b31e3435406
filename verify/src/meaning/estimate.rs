//! The seven-bit estimates of `vfrec7` and `vfrsqrt7`. Each entry of the specification's tables is the exact result for
//! the middle of its interval, rounded.

use eggress_ir::Float;

/// A finite magnitude other than zero: its biased exponent, which is below 1 for a subnormal, and the bits after its leading one.
fn normalised(format: Float, magnitude: u128) -> (i32, u128) {
    let bits = format.fraction_bits();
    let shift = bits.saturating_sub(magnitude.ilog2());
    ((magnitude >> bits).max(1) as i32 - shift as i32, magnitude << shift & ((1 << bits) - 1))
}

fn bias(format: Float) -> i32 {
    (format.infinity() >> (format.fraction_bits() + 1)) as i32
}

/// The fraction of a number from 1 up to 2.
fn fraction(format: Float, estimate: f64) -> u128 {
    (((estimate - 1.0) * 128.0).round() as u128) << (format.fraction_bits() - 7)
}

/// When rounding to nearest.
pub fn reciprocal(format: Float, x: u128) -> u128 {
    let (sign, magnitude, bits) = (x & format.sign(), x & !format.sign(), format.fraction_bits());
    match magnitude {
        0 => return sign | format.infinity(),
        _ if magnitude == format.infinity() => return sign,
        _ if magnitude > format.infinity() => return format.quiet_nan(),
        _ => {}
    }
    let (exponent, given) = normalised(format, magnitude);
    let fraction = fraction(format, 2.0 / (1.0 + ((given >> (bits - 7)) as f64 + 0.5) / 128.0));
    sign | match 2 * bias(format) - 1 - exponent {
        exponent @ ..=0 => (1 << bits | fraction) >> (1 - exponent),
        exponent if exponent > 2 * bias(format) => format.infinity(),
        exponent => (exponent as u128) << bits | fraction,
    }
}

pub fn reciprocal_root(format: Float, x: u128) -> u128 {
    let bits = format.fraction_bits();
    match x {
        _ if x & !format.sign() == 0 => return x | format.infinity(),
        _ if x == format.infinity() => return 0,
        _ if x > format.infinity() => return format.quiet_nan(),
        _ => {}
    }
    let (exponent, given) = normalised(format, x);
    let square = (1.0 + ((given >> (bits - 6)) as f64 + 0.5) / 64.0) * if exponent % 2 == 0 { 2.0 } else { 1.0 };
    (((3 * bias(format) - 1 - exponent) / 2) as u128) << bits | fraction(format, 2.0 / square.sqrt())
}
