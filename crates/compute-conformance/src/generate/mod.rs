//! Random shapes, layouts and values. Each op's generator, which combines them, is in `op/`.

mod heads;
mod layout;
mod operand;
mod shape;
mod source;
mod values;

pub(crate) use shape::near;
pub(crate) use source::{Size, Source, Style};
pub(crate) use values::{Stream, Values};
