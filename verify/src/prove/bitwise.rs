//! One bit of a term, at a position that is itself unknown.
//!
//! Two vectors differ exactly if they do at some position. Asking for that one bit turns a shift by an unknown amount,
//! which is a large circuit, into a small sum of positions.

use hashbrown::HashMap;

use super::terms::identity;
use crate::meaning::{Bits, Operator, Term};

/// Room for the sum of two positions in the widest term.
pub const POSITION_BITS: u32 = 11;

/// Each way to reach a term gives it another position, so the work could otherwise be exponential.
const MAX_STEPS: usize = 200;

#[derive(Default)]
pub struct BitPicker {
    /// The bit of each term at each position. The position is kept, so that no other term takes its identity.
    picked: HashMap<(usize, usize), (Bits, Bits)>,
    /// The terms that are not taken apart, each with a position and its bit there.
    leaves: Vec<(Bits, Bits, Bits)>,
    /// Whether the picking has gone through a shift by an unknown amount, and so was of use.
    pub has_helped: bool,
    steps: usize,
}

fn position(number: u32) -> Bits {
    Bits::new(number.into(), POSITION_BITS)
}

impl BitPicker {
    /// If `at` is beyond the width, the result means nothing.
    pub fn pick(&mut self, bits: &Bits, at: &Bits) -> Bits {
        let (Some(term), Some(index)) = (bits.as_term(), at.as_term()) else { return self.leaf(bits, at) };
        let key = (identity(term), identity(index));
        if let Some((bit, _)) = self.picked.get(&key) {
            return bit.clone();
        }
        self.steps += 1;
        let bit = if self.steps > MAX_STEPS { self.leaf(bits, at) } else { self.take_apart(bits, term, at) };
        self.picked.insert(key, (bit.clone(), at.clone()));
        bit
    }

    fn take_apart(&mut self, bits: &Bits, Term { operator, args }: &Term, at: &Bits) -> Bits {
        let (width, zero) = (bits.width(), Bits::truth(false));
        match operator {
            _ if width == 1 => bits.clone(),
            Operator::And | Operator::Or | Operator::Xor => {
                Bits::apply(*operator, 1, &[&self.pick(&args[0], at), &self.pick(&args[1], at)])
            }
            Operator::Choose => args[0].choose(&self.pick(&args[1], at), &self.pick(&args[2], at)),
            &Operator::Extract(low) => self.pick(&args[0], &(at + position(low))),
            Operator::ZExt => at.ult(&position(args[0].width())).choose(&self.pick(&args[0], at), &zero),
            Operator::SExt => self.pick_or_sign(&args[0], at),
            Operator::Concat => {
                let middle = position(args[1].width());
                at.ult(&middle).choose(&self.pick(&args[1], at), &self.pick(&args[0], &(at - &middle)))
            }
            Operator::Shl | Operator::LShr | Operator::AShr => {
                self.has_helped |= args[1].number().is_none() && args[0].number().is_none();
                let amount =
                    args[1].ult(&args[1].constant(width.into())).choose(&args[1].zext(POSITION_BITS), &position(width));
                match operator {
                    Operator::Shl => at.ult(&amount).choose(&zero, &self.pick(&args[0], &(at - &amount))),
                    Operator::AShr => self.pick_or_sign(&args[0], &(at + amount)),
                    _ => {
                        let source = at + amount;
                        source.ult(&position(width)).choose(&self.pick(&args[0], &source), &zero)
                    }
                }
            }
            _ => self.leaf(bits, at),
        }
    }

    fn pick_or_sign(&mut self, bits: &Bits, at: &Bits) -> Bits {
        let top = position(bits.width() - 1);
        self.pick(bits, &at.ult(&top).choose(at, &top))
    }

    fn leaf(&mut self, bits: &Bits, at: &Bits) -> Bits {
        let width = bits.width().max(POSITION_BITS);
        let own = (bits.zext(width) >> at.zext(width)).zext(1);
        // The solver would take long to find that equal positions hold equal bits.
        let is_same =
            |other: &Bits| other.as_term().zip(bits.as_term()).is_some_and(|(a, b)| identity(a) == identity(b));
        let earlier = self.leaves.iter().filter(|leaf| is_same(&leaf.0));
        let bit = earlier.fold(own, |rest, (_, there, bit)| at.equals(there).choose(bit, &rest));
        self.leaves.push((bits.clone(), at.clone(), bit.clone()));
        bit
    }
}
