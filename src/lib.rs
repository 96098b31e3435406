//! eggress.
