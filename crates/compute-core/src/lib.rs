//! Backend traits, validated ops, strided layouts and typed errors.
