//! Driver objects whose owner was dropped. A drop cannot report a failure, so what it could not
//! destroy waits here for the next such drop, or for `trim`.

use compute_core::Result;

use super::Runtime;
use crate::driver::Handle;
use crate::parallel::lock;

pub(super) enum Retired {
    Event(Handle),
    Graph(Handle),
}

impl Runtime {
    pub(super) fn retire(&self, objects: impl IntoIterator<Item = Retired>) {
        lock(&self.retired).extend(objects);
        if let Err(error) = self.destroy_retired() {
            tracing::warn!(device = self.id(), %error, "a graph or event was not destroyed");
        }
    }

    pub(super) fn destroy_retired(&self) -> Result<()> {
        self.with_stream(|stream| {
            stream.wait()?;
            let mut retired = lock(&self.retired);
            std::iter::from_fn(|| retired.pop()).try_for_each(|object| {
                // SAFETY: its owner is gone, and the stream stays idle while we hold it.
                unsafe {
                    match object {
                        Retired::Event(event) => self.driver.destroy_event(event),
                        Retired::Graph(graph) => self.driver.destroy_graph(graph),
                    }
                }
            })
        })
    }
}
