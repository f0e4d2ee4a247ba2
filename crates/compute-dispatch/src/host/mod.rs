//! Host data, and how an op on it runs on one device.

mod copies;
mod job;
mod region;
mod tiles;
mod turn;
mod view;
mod weight;

pub(crate) use job::{Job, Kind, Traffic};
pub(crate) use region::refuse_recording;
pub(crate) use tiles::Tiles;
pub use view::{Float, HostView, HostViewMut};
pub use weight::Weight;
