//! The register allocators of eggress.
