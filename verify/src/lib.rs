//! The allocation checker, interpreter, simulator and program generators of eggress.
