//! Operands of any layout, as the dense lines that kernels want.
//!
//! A *brick* is a box of a few thousand elements, shaped so that every operand has long *runs* in it:
//! elements that are side by side in memory. Where a brick is not one run of an operand, that
//! operand is *staged*: copied to or from scratch, in the brick's row-major order.

mod arrange;
mod channels;
mod mover;
mod shape;
mod sheet;
mod stage;
mod walk;

pub(crate) use arrange::follow_memory;
pub(crate) use mover::{copy_box, copy_run, with_moves};
pub(crate) use shape::{Brick, Bricks, working_size};
pub(crate) use sheet::{Sheet, Sheets};
pub(crate) use stage::{CACHED, Stage, StageMut};
pub(crate) use walk::Axis;
