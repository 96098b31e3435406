//! `eggress check`: the arguments of each check, and its messages.

mod abi;
mod equivalence;
mod optimality;
mod outcome;
pub(super) mod rules;

use clap::Subcommand;

use crate::Result;

#[derive(Subcommand)]
pub(crate) enum Property {
    /// Every stage keeps the meaning of random programs, or of the functions in a file
    Equivalence(equivalence::EquivalenceArgs),
    /// Each rewrite rule is sound by itself
    Rules(rules::RulesArgs),
    /// No placement of a tiny function is cheaper than the one that is called optimal
    Optimality(optimality::OptimalityArgs),
    /// Calls with random signatures agree with GCC and clang, in both directions
    Abi(abi::AbiArgs),
}

impl Property {
    pub fn run(self) -> Result<()> {
        match self {
            Property::Equivalence(args) => args.run(),
            Property::Rules(args) => args.run(),
            Property::Optimality(args) => args.run(),
            Property::Abi(args) => args.run(),
        }
    }
}
