//! The input readers of eggress.
