//! Frame layout and assembly output for eggress.
