//! Makes every span of `tracing` a task of the spantrace profiler, with its fields as the label.
//!
//! A program without a subscriber needs one line in `main`:
//!
//! ```
//! spantrace::init();
//! ```
//!
//! One that has a subscriber adds [`layer`] to it:
//!
//! ```
//! use tracing_subscriber::prelude::*;
//!
//! spantrace::unseen(tracing_subscriber::registry().with(spantrace::layer())).init();
//! ```
//!
//! Unless `libspantrace.so` is preloaded, none of this has an effect.
#![warn(missing_docs)]

mod layer;
mod library;
mod text;
mod unseen;

pub use layer::TaskLayer;
pub use unseen::Unseen;

use library::Library;
use tracing_core::{dispatcher, Dispatch, Metadata, Subscriber};
use tracing_subscriber::{filter::filter_fn, layer::SubscriberExt};

/// Sets the global subscriber to one that passes spans to the library, and ignores events.
///
/// Returns false, and does nothing, without the library or if there is a global subscriber.
pub fn init() -> bool {
    Library::find().map_or(false, |library| {
        let _pause = library.pause();
        let spans = tracing_subscriber::registry()
            .with(filter_fn(|metadata: &Metadata<'_>| metadata.is_span()))
            .with(TaskLayer::new(library));
        dispatcher::set_global_default(Dispatch::new(unseen(spans))).is_ok()
    })
}

/// The layer, or without the library `None`, which is a layer that does nothing.
pub fn layer() -> Option<TaskLayer> {
    Library::find().map(TaskLayer::new)
}

/// Keeps what a subscriber allocates for its spans out of the trace.
///
/// The registry, and other layers, would otherwise have that charged to the span around them.
pub fn unseen<S: Subscriber>(subscriber: S) -> Unseen<S> {
    Unseen::new(subscriber, Library::find())
}
