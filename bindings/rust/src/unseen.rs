//! Passes every call on to a subscriber, and pauses the trace during those that keep spans.
use crate::library::{Library, Pause};
use std::any::TypeId;
use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Dispatch, Event, Interest, LevelFilter, Metadata, Subscriber};

/// Made by [`unseen`](crate::unseen()).
#[derive(Debug)]
pub struct Unseen<S> {
    inner: S,
    library: Option<Library>,
}

impl<S> Unseen<S> {
    pub(crate) fn new(inner: S, library: Option<Library>) -> Self {
        Self { inner, library }
    }

    #[inline]
    fn pause(&self) -> Option<Pause> {
        self.library.as_ref().map(Library::pause)
    }
}

impl<S: Subscriber> Subscriber for Unseen<S> {
    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let _pause = self.pause();
        self.inner.new_span(span)
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        let _pause = self.pause();
        self.inner.record(id, values);
    }

    fn enter(&self, id: &Id) {
        let _pause = self.pause();
        self.inner.enter(id);
    }

    fn exit(&self, id: &Id) {
        let _pause = self.pause();
        self.inner.exit(id);
    }

    fn try_close(&self, id: Id) -> bool {
        let _pause = self.pause();
        self.inner.try_close(id)
    }

    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        let _pause = self.pause();
        self.inner.register_callsite(metadata)
    }

    fn on_register_dispatch(&self, dispatch: &Dispatch) {
        self.inner.on_register_dispatch(dispatch);
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        self.inner.enabled(metadata)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.inner.max_level_hint()
    }

    fn record_follows_from(&self, id: &Id, earlier: &Id) {
        self.inner.record_follows_from(id, earlier);
    }

    fn event_enabled(&self, event: &Event<'_>) -> bool {
        self.inner.event_enabled(event)
    }

    fn event(&self, event: &Event<'_>) {
        self.inner.event(event);
    }

    fn clone_span(&self, id: &Id) -> Id {
        self.inner.clone_span(id)
    }

    fn current_span(&self) -> Current {
        self.inner.current_span()
    }

    unsafe fn downcast_raw(&self, wanted: TypeId) -> Option<*const ()> {
        if wanted == TypeId::of::<Self>() {
            return Some((self as *const Self).cast());
        }
        self.inner.downcast_raw(wanted)
    }
}
